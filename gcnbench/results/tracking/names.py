"""What a case's run is called. A name holds whatever tells the run from the rest of its sweep."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from gcnbench.base.errors import one_line
from gcnbench.base.units import format_count
from gcnbench.results.analysis.disk import ON_DISK
from gcnbench.results.analysis.points import make_points
from gcnbench.results.record import Result
from gcnbench.results.report.tables import plain
from gcnbench.results.tracking.overview import outcome

LONGEST = 240  # a store takes 250 characters
SAID_BY_VALUE = "graph", "model", "recipe", "shape"
SAID_ANYWAY = "mode", "precision", "engine.compile"


def run_name(result: Result, swept: Iterable[str] = (), repeated: bool = False) -> str:
    """The table of runs shows no tag unasked, and cuts a name's end off."""
    words = [f"{outcome(result)}:"] * (result.status != "ok") + [result.engine, *swept]
    words += [result.device.replace("cuda", "gpu")] * (result.device != "cpu")
    words.append(f"{format_count(result.nodes)}/{format_count(result.edges)}")
    words += ["inference"] * (result.mode == "inference")
    words += ["bf16"] * (result.precision == "bfloat16") + ["compiled"] * result.compiled
    words += [ON_DISK] * result.used_disk
    repeat = f" #{result.repeat + 1}" * (repeated or result.repeat > 0)
    return one_line(plain(" ".join(words)), LONGEST) + repeat


def run_names(results: list[Result]) -> list[str]:
    """For the results of one sweep, in their order."""
    points = make_points(results)
    swept: dict[int, list[str]] = {}
    keys = {key for point in points for key in point.settings | point.software}
    endings = Counter(key.rpartition(".")[2] for key in keys)

    def word(key: str, value: Any) -> str:
        ending = key.rpartition(".")[2]
        if key in SAID_BY_VALUE:
            return str(value)
        return f"{ending if endings[ending] == 1 else key}={value}"

    for point in points:
        own = point.settings | point.software
        shown = sorted(own.items(), key=lambda item: item[0] not in SAID_BY_VALUE)
        words = [word(key, value) for key, value in shown if key not in SAID_ANYWAY]
        swept |= {id(result): words for result in point.results}
    repeated = any(result.repeat for result in results)
    return [run_name(result, swept.get(id(result), ()), repeated) for result in results]
