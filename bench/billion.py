"""`+sweep=billion` against the bandwidth floor, with what making its largest graph takes.

It needs 24 GiB of memory and 25 GB of disk.
"""

import resource
import shutil
import sys
import tempfile

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.progress import showing
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.record import Result
from gcnbench.results.report.tables import Table

MOST_OVER_FLOOR, MEMORY, DISK = 2, 20 * 2**30, 45 * 10**9
NOTE = (
    "The graphs are random, so they have neither the hubs nor the locality of a real one. "
    "The floor is the time to move an epoch's bytes at this machine's best rates, on tables as "
    "large as those of the case."
)


def make_largest(card: Scorecard, keys: list[str]) -> None:
    """Its child is this process's first, so the largest peak of any child is its own."""
    plan = make_plan(keys)
    case = max((planned.case for planned in plan.cases), key=lambda case: case.graph.edges)
    cache = GraphCache(plan.settings)
    used = [shutil.disk_usage(cache.folder).used]
    with showing(lambda _: used.append(shutil.disk_usage(cache.folder).used)):
        made = cache.provide(case)
    if not made.ok:
        sys.exit(f"The graph was not made ({made.status}): {made.error}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    disk = max(max(used) - used[0], cache.file(case).stat().st_size)
    what = f"Making {format_count(case.graph.edges)} edges"
    card.add(f"{what}: peak memory", format_bytes(peak), "at most 20 GiB", peak <= MEMORY)
    card.add(
        f"{what}: disk, read each second", f"{disk / 1e9:.1f} GB", "at most 45 GB", disk <= DISK
    )
    card.report(f"{what}: time", format_seconds(made.measurements["graph_seconds"]))


def against_floor(card: Scorecard, result: Result) -> list[str]:
    from bench.bandwidth import floor  # only now, since Numba would take memory from the cases

    size = f"{format_count(result.nodes)} nodes, {format_count(result.edges)} edges"
    if not (epoch := result.epoch_median_seconds):
        card.add(size, f"{result.status}: {result.error}", "within 20 GiB", False)
        return [size, *[""] * 5]
    least = floor(result.nodes, result.edges, result.threads).seconds
    card.at_most(f"{size}: an epoch over the floor", epoch / least, MOST_OVER_FLOOR)
    times = result.graph_seconds, result.setup_seconds, epoch, least
    return [size, *map(format_seconds, times), format_bytes(result.peak_cpu_bytes)]


def main() -> int:
    parser = arguments("billion", __doc__)
    parser.add_argument("keys", nargs="*", help="further keys, such as graph.nodes=3e6")
    options = parser.parse_args()
    card, out = Scorecard("billion", "The paper's model up to a billion edges"), options.out
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as cache:
        keys = ["+sweep=billion", UNTRACKED, f"out={out}", f"cache_dir={cache}", "redo=true"]
        make_largest(card, keys + options.keys)
        results = gcnbench.run(keys + options.keys)
    rows = [against_floor(card, result) for result in results]
    columns = ["Size", "Making the graph", "Set-up", "Epoch", "Floor", "Peak"]
    return card.publish(out, Table("Cases within 20 GiB", columns, rows, NOTE))


if __name__ == "__main__":
    sys.exit(main())
