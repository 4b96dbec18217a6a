"""The time and memory to read a large edge list, again from the cache, and with a node table."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.results.report.tables import Table

LINES, LINES_PER_NODE, MOST_SECONDS = 10_000_000, 5, 15
MOST_GROWTH = 1.25  # of memory per line, from a quarter of the lines to all of them
ROWS, COLUMNS, MOST_SLOWING = 1_000_000, 100, 1.5  # of time per row, likewise


def write_edges(path: Path, lines: int, named: bool) -> None:
    """Uniform random pairs in no order, which is the worst case for the processor's caches."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    ends = list(np.random.default_rng(0).integers(0, lines // LINES_PER_NODE, (2, lines)))
    if named:
        ends = [pc.binary_join_element_wise("user", pa.array(e).cast("string"), "_") for e in ends]
    form = csv.WriteOptions(
        include_header=named, delimiter="," if named else "\t", quoting_style="none"
    )
    csv.write_csv(pa.table(ends, ["source", "target"]), path, form)


def make_files(folder: Path, lines: int) -> dict[str, Path]:
    files = {name: folder / name for name in ("tiny", "quarter", "integers", "names", "gzip")}
    for name, count in {"tiny": 100, "quarter": lines // 4, "integers": lines}.items():
        write_edges(files[name], count, named=False)
    write_edges(files["names"], lines, named=True)
    with files["integers"].open("rb") as plain, gzip.open(files["gzip"], "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)
    return files


def write_table(folder: Path, rows: int) -> tuple[str, ...]:
    """A ring of named nodes and their shuffled table, as the words that join them."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    rng, links, table = np.random.default_rng(0), folder / f"ring{rows}", folder / f"table{rows}"
    ids = pc.binary_join_element_wise("user", pa.array(np.arange(rows)).cast("string"), "_")
    form = csv.WriteOptions(quoting_style="none")
    csv.write_csv(pa.table({"from": ids, "to": ids.take(np.roll(range(rows), 1))}), links, form)
    columns = {f"f{k}": rng.integers(-999, 1000, rows) / 100 for k in range(COLUMNS)}
    columns |= {"id": ids.take(rng.permutation(rows)), "label": rng.choice(list("abc"), rows)}
    csv.write_csv(pa.table(columns), table, form)
    return str(links), f"graph.features_from={table}", f"graph.labels_from={table}"


def measure(*words: str) -> tuple[float, int]:
    """The wall time and the peak resident memory of a whole command."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "gcnbench", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, words)
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> int:
    out = arguments("reading", __doc__).parse_args().out
    card, size = (
        Scorecard("reading", "Reading a large edge list and a node table"),
        format_count(LINES),
    )
    with tempfile.TemporaryDirectory() as folder:
        # Made elsewhere, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            files = pool.submit(make_files, Path(folder), LINES).result()
            joins = {
                n: pool.submit(write_table, Path(folder), n).result() for n in (ROWS // 4, ROWS)
            }
        joined = {rows: measure("inspect", *words) for rows, words in joins.items()}
        table_sizes = {rows: Path(folder, f"table{rows}").stat().st_size for rows in joins}
        found = {name: measure("inspect", str(file)) for name, file in files.items()}
        sizes = {name: file.stat().st_size for name, file in files.items()}
        plan = "--plan", "graph=file", f"cache_dir={folder}/cache", UNTRACKED
        first = measure(*plan, f"graph.path={files['integers']}")[0]
        again = measure(*plan, f"graph.path={files['integers'].rename(Path(folder, 'moved'))}")[0]

    kinds = {"integers": "integer ids", "names": "names, as CSV", "gzip": "integer ids, gzip"}
    times = {f"inspect, {size} lines of {kind}": found[name][0] for name, kind in kinds.items()}
    for what, seconds in {**times, "First use in a sweep, with caching": first}.items():
        card.add(what, format_seconds(seconds), f"under {MOST_SECONDS} s", seconds < MOST_SECONDS)
    what = "Second use, under another name, against the first"
    card.at_least(what, first / again, 2, f" ({format_seconds(again)})")
    extra = {name: peak - found["tiny"][1] for name, (_, peak) in found.items()}
    growth = extra["integers"] / (4 * extra["quarter"])
    what = "Memory per line, against a file a quarter as long"
    card.add(what, f"{growth:.2f}×", f"at most {MOST_GROWTH}×", growth <= MOST_GROWTH)
    for k, what, most in (0, "Time", MOST_SLOWING), (1, "Memory", MOST_GROWTH):
        small, large = ((cost[k] - found["tiny"][k]) / rows for rows, cost in joined.items())
        what += " per row of a node table, against one a quarter as long"
        card.add(what, f"{large / small:.2f}×", f"at most {most}×", large / small <= most)

    rows = [
        [
            f"{format_count(lines)} lines of {kinds.get(name, 'integer ids')}",
            format_bytes(sizes[name]),
            format_seconds(found[name][0]),
            format_bytes(extra[name]),
            format_bytes(extra[name] / lines),
        ]
        for name, lines in {"quarter": LINES // 4, **dict.fromkeys(kinds, LINES)}.items()
    ]
    for count, (seconds, peak) in joined.items():
        name, more = f"A table of {format_count(count)} nodes × {COLUMNS}", peak - found["tiny"][1]
        sized = format_bytes(table_sizes[count]), format_seconds(seconds)
        rows.append([name, *sized, format_bytes(more), format_bytes(more / count)])
    note = (
        "One run of gcnbench inspect each, start-up included, on random pairs with "
        f"{LINES_PER_NODE} lines to a node. A table is shuffled, and joined to a ring. "
        f"Memory is above the {format_bytes(found['tiny'][1])} that a tiny file takes."
    )
    columns = ["File", "Size", "Time", "Peak memory", "Per line"]
    return card.publish(out, Table("Each file", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
