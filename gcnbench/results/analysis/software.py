"""The software that rows were measured with. Rows that differ in it are never pooled."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from gcnbench.results.record import Result

Versions = dict[str, str]  # by name; what a row did not record is absent

SHOWN_DIGITS = 8  # of a hash


def installation(result: Result) -> Versions:
    """What is the same for an engine at every size."""
    machine = result.machine
    found = {
        "gcnbench": result.code,
        **machine.get("libraries", {}),
        "blas": machine.get("blas"),
        **_own_code(result),
    }
    return {name: str(version) for name, version in found.items() if version}


def _own_code(result: Result) -> Versions:
    """`graph=… engine=…` becomes `code_hash.graph` and `code_hash.engine`."""
    parts = (word.rpartition("=") for word in (result.code_hash or "").split())
    return {f"code_hash.{part}".rstrip("."): digest for part, _, digest in parts}


def problem_code(result: Result) -> Versions:
    """gcnbench and the user's own generator and model, which decide what an engine is given to
    train, and how it is timed."""
    code = {"gcnbench": result.code, **_own_code(result)}
    names = "gcnbench", "code_hash.graph", "code_hash.model"
    return {name: code[name] for name in names if code.get(name)}


def code_path(result: Result) -> Versions:
    """An engine may choose it by size, so it parts the rows of a case, but not of a series."""
    return {"implementation": result.implementation} if result.implementation else {}


def agree(a: Versions, b: Versions) -> bool:
    return all(a[name] == b[name] for name in a.keys() & b.keys())


def differences(kinds: Iterable[Versions]) -> list[Versions]:
    """Each kind, reduced to the names whose version is not the same in all that record it."""
    kinds, seen = list(kinds), defaultdict(set)
    for kind in kinds:
        for name, version in kind.items():
            seen[name].add(version)
    names = [name for name, versions in seen.items() if len(versions) > 1]
    return [{name: _shown(name, kind.get(name, "unknown")) for name in names} for kind in kinds]


def _shown(name: str, version: str) -> str:
    return version[:SHOWN_DIGITS] if name.startswith("code_hash") else version


def split_by_version(
    results: list[Result], versions: Callable[[Result], Versions]
) -> list[tuple[Versions, list[Result]]]:
    """Groups that agree on all that they record, each with what tells it from the others."""
    kinds: list[Versions] = []
    places = {}
    # The rows that record most go first: one that records less may fit several groups.
    for result in sorted(results, key=lambda r: (r.status != "ok", -len(versions(r)))):
        own = versions(result)
        fitting = [n for n, kind in enumerate(kinds) if agree(own, kind)]
        if len(fitting) > 1 and result.status == "ok":  # its times belong to neither for sure
            fitting = [n for n in fitting if kinds[n] == own]
        if not fitting:
            fitting.append(len(kinds))
            kinds.append({})
        places[id(result)] = fitting[-1]
        kinds[fitting[-1]] |= own
    groups = defaultdict(list)
    for result in results:
        groups[places[id(result)]].append(result)
    labels = differences(kinds)
    return [(labels[place], own) for place, own in groups.items()]
