"""One small problem for all tests, since every other width would compile more kernels."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import gcnbench
from gcnbench import Graph
from gcnbench.fitting.architecture import MODELS, Architecture, options_of
from gcnbench.fitting.trained import TrainedModel

ROOT = Path(__file__).parents[2]  # tests.helpers would import Hydra into the scripts
WIDTH, HIDDEN, CLASSES = 8, 16, 3
TILED = {"norm": "batch", "bias": True, "dropout": 0.5}
ON_TORCH = {"model": "gin", **TILED}


def arrays(nodes=150, seed=0):
    """Edges are 2 x E in both directions, mostly within a class. The last node has none."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=nodes)
    pairs = rng.integers(nodes - 1, size=(8 * nodes, 2))
    kept = (labels[pairs[:, 0]] == labels[pairs[:, 1]]) | (rng.random(len(pairs)) < 0.1)
    graph = Graph.from_edges(nodes, pairs[kept])
    features = rng.normal(size=(nodes, WIDTH)) + np.eye(CLASSES, WIDTH)[labels]
    part = np.arange(nodes) % 3
    return {
        "data": np.stack([graph.rows(), graph.indices]).astype(np.int64),
        "features": features.astype(np.float32),
        "labels": labels,
        **{name: part == k for k, name in enumerate(("train", "validation", "test"))},
    }


def fit(**keywords):
    return gcnbench.fit(**{**arrays(), "hidden": HIDDEN, "epochs": 5, "threads": 1, **keywords})


def untrained(name="gcn", **options):
    """A model with random arrays, made without any kernel."""
    options = options_of(MODELS[name](**options))
    own = Architecture(name, options, HIDDEN, 2, 0.5, WIDTH, CLASSES, False, False, False)
    rng = np.random.default_rng(0)
    return TrainedModel(own, {k: rng.random(v, np.float32) for k, v in own.shapes().items()})


def script(code):
    """The command for a program of a user's, which has this module's names."""
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from {__name__} import *\n"
    return [sys.executable, "-c", start + textwrap.dedent(code)]


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done
