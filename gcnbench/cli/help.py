"""What `gcnbench --help` says after the commands and options. The keys come from the schema."""

import json
import textwrap
from collections.abc import Iterator

from gcnbench.base.keys import Declaration
from gcnbench.harness.config.schema import (
    CASE_KEYS,
    GROUPS,
    SWEEP_KEYS,
    bundled_choices,
    bundled_file,
    own_keys,
    usual_choices,
)

WIDTH, INDENT = 100, 34

EXAMPLES = """\
examples:
  gcnbench +sweep=smoke
  gcnbench +sweep=random_graphs
  gcnbench graph.nodes=1e5,1e6 engine=fused,torch limits.memory=2GiB
  gcnbench +shape=arxiv +recipe=ogb model=gcn,sage,gat engine=fused,pyg train.epochs=5
  gcnbench graph=file graph.path=links.csv engine=fused,torch
  gcnbench graph=cora +recipe=gcn
  gcnbench model=net.py:Net model.args.heads=1,4 engine=pyg,pyg_sparse,fused
  gcnbench +shape=flickr +recipe=ogb engine=fused,pyg mode=inference profile=true
  gcnbench size +shape=products +recipe=ogb engine=fused,pyg --memory 64GB
  gcnbench capacity engine=fused,torch limits.memory=2GiB
  gcnbench +sweep=paper out=runs/paper       naming an existing folder resumes it
"""
EXIT_STATUS = """\
exit status:
  0 done (out-of-memory, time-outs and divergence are results),
  1 a case crashed or was incorrect, 2 a wrong call or unreadable input, 130 Ctrl-C
"""


def epilog() -> str:
    sections = {
        "choices (a key that you give replaces a preset's axis)": _choices(),
        "keys of a case, with their defaults": map(_key, CASE_KEYS.items()),
        "keys of a whole sweep": map(_key, SWEEP_KEYS.items()),
        **{f"keys of {choices}": map(_key, keys.items()) for choices, keys in _own_keys()},
    }
    parts = (f"{title}:\n{''.join(lines)}" for title, lines in sections.items())
    return "\n".join([EXAMPLES, *parts, EXIT_STATUS])


def default_text(declaration: Declaration) -> str:
    """As it would be typed."""
    default = declaration.written_default
    return default if isinstance(default, str) else json.dumps(default)


def _entry(left: str, right: str) -> str:
    start = f"  {left} ".ljust(INDENT)
    if len(start) > INDENT:
        return f"  {left}\n{_entry('', right)}"
    return textwrap.fill(right, WIDTH, initial_indent=start, subsequent_indent=" " * INDENT) + "\n"


def _key(item: tuple[str, Declaration]) -> str:
    name, declaration = item
    return _entry(f"{name}={default_text(declaration)}", declaration.key.meaning.replace("`", ""))


def _choices() -> Iterator[str]:
    for group, usual in usual_choices().items():
        others = (name for name in bundled_choices(group) if name != usual)
        yield _entry(f"{group}={usual}", f"or {', '.join(others)}")
    yield _entry(
        "model=FILE.py:NAME",
        "or model=MODULE:NAME: your own torch.nn.Module, called as model(x, edge_index); see "
        "docs/own-model.md",
    )
    yield _entry("model.args.NAME=VALUE", "an argument for your own model")
    yield _entry("graph.path=FILE", "chooses graph=file, and names its file")
    for group in "sweep", "recipe", "shape":
        yield _entry(f"+{group}=NAME", ", ".join(bundled_choices(group)))
    yield _entry("study NAME", ", ".join(bundled_choices("study")))
    yield _entry(
        "hydra/launcher=basic",
        f"or {', '.join(bundled_choices('hydra/launcher'))}, with hydra.launcher.partition, "
        "cpus_per_task, mem_gb, timeout_min and the others in docs/cluster.md",
    )


def _own_keys() -> Iterator[tuple[str, dict[str, Declaration]]]:
    """Choices that have the same keys are listed together."""
    for group in GROUPS:
        sharing: dict[tuple[tuple[str, Declaration], ...], list[str]] = {}
        for choice in bundled_choices(group):
            written = bundled_file(group, choice)
            sharing.setdefault(tuple(own_keys(group, written).items()), []).append(choice)
        for keys, choices in sharing.items():
            if keys:
                yield f"{group}={','.join(choices)}", {f"{group}.{k}": key for k, key in keys}
