"""A split from any source, checked against the graph and the labels."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION, Dataset
from gcnbench.graphs.readers.source import Source, counted

PARTS = {TRAIN: "train", VALIDATION: "validation", TEST: "test"}


def add_split(
    source: Source, dataset: Dataset, parts: dict[int, Any], keywords: bool = False
) -> None:
    """Each part is a mask or a list of row numbers, or several of them.

    As `keywords` of `fit`, they speak for themselves, and leave the data set's other parts.
    """
    nodes, own = dataset.graph.nodes, dataset.split
    several = {part: one_split_a_row(members, nodes) for part, members in parts.items()}
    if len(counts := {len(members) for members in several.values()} - {1}) > 1:
        raise source.error("the parts of the split hold different numbers of splits")
    split, number = np.full(nodes, UNUSED, np.uint8), 0
    if keywords and own is not None:
        split = np.where(np.isin(own, list(parts)), split, own)
    if counts or not split.any():
        dataset.splits = max(counts, default=1)
        number = chosen_split(source, dataset.splits)
    for part, choices in sorted(several.items()):
        speaker = replace(source, name=PARTS[part] if keywords else f"{source.name}: {PARTS[part]}")
        members = _members(speaker, choices[number % len(choices)], nodes)  # one may serve all
        if len(twice := members[split[members] != UNUSED]):
            raise speaker.error(f"the node in row {twice[0]} is also in {PARTS[split[twice[0]]]}")
        split[members] = part
    dataset.split = split


def is_mask(members: np.ndarray, nodes: int) -> bool:
    if members.dtype.kind == "b":
        return True
    flags = members.dtype.kind in "iuf" and nodes > 2 and nodes in members.shape
    return flags and bool(np.isin(members, (0, 1)).all())


def _members(source: Source, members: np.ndarray, nodes: int) -> np.ndarray:
    if members.shape == (0,):
        return np.empty(0, np.int64)
    if members.shape == (nodes,) and is_mask(members, nodes):
        return np.flatnonzero(members)
    if members.ndim != 1 or members.dtype.kind not in "iu":
        wanted = f"give a mask of {counted(nodes, 'node')} or a list of row numbers"
        raise source.error(f"{wanted}, not {members.dtype} in shape {members.shape}")
    if len(outside := members[(members < 0) | (members >= nodes)]):
        raise source.error(f"{outside[0]} is out of range; rows are from 0 to {nodes - 1}")
    return members


def one_split_a_row(members: Any, nodes: int) -> np.ndarray:
    members = members.toarray() if sp.issparse(members) else members
    if members.ndim != 2 or not members.size:
        return members.reshape(1, -1) if members.ndim < 3 else members[None]
    return members.T if members.shape[1] == 1 or len(members) == nodes else members


def chosen_split(source: Source, count: int, quiet: bool = False) -> int:
    number = source.options.split or 0
    if number >= count:
        held = f"{counted(count, 'split')}, numbered from 0" if count else "no split"
        raise source.error(f"graph.split={number}, but it has {held}")
    if count > 1 and not quiet:
        source.note(f"Used split {number} of its {count}, counted from 0; graph.split picks one.")
    return number


def settle_split(source: Source, dataset: Dataset, given: Container[str]) -> None:
    """Once the labels are final. `given` has the parts that came as keywords."""
    if (split := dataset.split) is None:
        if source.options.split is not None:
            chosen_split(source, 0)
        return
    keywords = any(name in given for name in PARTS.values())
    if dataset.labels is not None:
        unlabelled = dataset.labels == UNLABELLED
        if "train" in given and (wrong := unlabelled & (split == TRAIN)).any():
            cause = f"the training node in row {wrong.argmax()} has none"
            raise replace(source, name="labels").error(cause)
        if keywords and "train" not in given and not (split == TRAIN).any():
            split[(split == UNUSED) & ~unlabelled] = TRAIN
        if count := np.count_nonzero(split[unlabelled]):
            source.note(f"Left {counted(count, 'unlabelled node')} out of the split.")
        split[unlabelled] = UNUSED
    if not (split == TRAIN).any():
        if keywords:
            raise replace(source, name="train").error("there is no labelled node to train on")
        if source.options.split_from:
            raise source.error("graph.split_from has no labelled node to train on")
        source.note("Ignored the split: it has no labelled node to train on.")
        dataset.split = None
