"""What the first release fixed. Its stored results and its users' YAML files rely on it, so
nothing is ever added here."""

from typing import Any

from gcnbench.harness.config.schema import DECLARED_BY, RANKS

# A result's config holds these even at their defaults, as it does those that are `always_in_id`.
# Any later key of a case is left out at its default, so that old and new rows of a case are equal.
ALWAYS_STORED = {
    "graph": {
        *("nodes", "edges_per_node", "edges", "density", "weighted", "features", "feature_density"),
        *("classes", "labels", "train_share", "labels_per_class", "normalise_features"),
    },
    "model": {
        *("hidden", "layers", "dropout", "activation", "self_loop", "learn_self_loop", "residual"),
        *("drop_edge", "inner_dropout"),
    },
    "engine": {"python", "install", "env"},
    "train": {
        *("epochs", "warmup", "seconds", "lr", "weight_decay", "decay_layers", "validate", "stop"),
        *("patience", "parts"),
    },
    "limits": {"memory", "gpu_memory", "seconds"},
}

# An engine's file could hold `cuda_target`, `cuda_install` and `torch_env` with no `_variants_`.
VARIANTS: dict[str, dict[str, Any]] = {
    "cuda": {"unless": {"device": "cpu"}, "keys": ("target", "install")},
    "torch": {
        "unless": {"model.target": "gcnbench.models.gcn:GCN", "model.options": {}},
        "keys": ("env",),
    },
}


def declare_ranks(engine: dict[str, Any]) -> None:
    """A file could be distributed by its target alone, and without `workers` it had one rank."""
    if engine["target"].startswith("gcnbench.engines.distributed"):
        engine.setdefault(DECLARED_BY, "gcnbench.harness.case:DistributedOptions")
        engine.setdefault(RANKS, engine.get("workers", 1))
