"""Find each case's largest graph by real runs. Every probe is an ordinary, logged case."""

from dataclasses import asdict, replace

from gcnbench.base.errors import UsageError
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.graphs.sizes import MAX_NODES
from gcnbench.harness.ranks.launcher import LOCAL, RankLauncher
from gcnbench.harness.runner.capacity_file import Capacity, CapacityFile
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.plan import Plan, Planned
from gcnbench.harness.runner.session import Session, open_session
from gcnbench.harness.source import EDITED
from gcnbench.results.analysis.bracket import Bracket
from gcnbench.results.analysis.points import Point
from gcnbench.results.identity import digest, measured_settings
from gcnbench.results.report.tables import Table
from gcnbench.results.report.wording import DIVERGED


def find_capacities(plan: Plan, display: Display, launcher: RankLauncher = LOCAL) -> list[Capacity]:
    """One search for each case, starting from its `graph.nodes`. Adds to capacity.json."""
    starts: dict[str, Planned] = {}
    for planned in sorted(plan.cases, key=lambda planned: planned.case.graph.nodes):
        starts.setdefault(digest([planned.case.family, asdict(planned.edge_rule)]), planned)
    searches = list(starts.values())
    settings = replace(plan.settings, skip_larger=False)  # only a real run is a probe
    display.plan(Plan(searches, settings, plan.notes), "search")
    found: list[Capacity] = []
    with open_session(settings, display, launcher=launcher) as session:
        file = CapacityFile(settings.out, session.store.results.values(), display.warn)
        for start in searches:
            found.append(_search(session, start))
            file.add(found[-1])
    display.say()
    display.table(_table(found))
    if any(capacity.stopped_by == "diverged" for capacity in found):
        display.warn(f"A search ended before it found the limit. {DIVERGED}")
    display.say(f"Capacity: {file.path}")
    return found


def _search(session: Session, start: Planned) -> Capacity:
    case, rule = start.case, start.edge_rule
    found = Capacity(case.engine.name, case.device, {rule.key: rule.value})
    found.case = measured_settings(start.config)
    bracket = Bracket(rule.edges, rule.fewest_nodes(), MAX_NODES)
    nodes: int | None = case.graph.nodes
    while nodes is not None:
        probe = start.resized(nodes)
        found.probes += 1
        sizes = f"{nodes:>11,} nodes {probe.case.graph.edges:>13,} edges"
        label = f"[probe {found.probes}] {found.engine} {case.device} {sizes}"
        repeats = [session.run(probe, n, label) for n in range(session.settings.repeats)]
        result = next((result for result in repeats if result.status != "ok"), repeats[0])
        found.code = found.code or result.code
        if any(repeat.code != found.code for repeat in repeats):
            raise UsageError(f"{EDITED}, and a search cannot mix two codes; run the command again")
        found.limit_bytes = result.device_limit_bytes or found.limit_bytes
        if result.status == "ok":
            bracket.fits(Point(repeats, {}))
            found.largest_ok_edges, found.epoch_seconds = result.edges, result.epoch_median_seconds
        elif result.status == "oom":
            bracket.runs_out(nodes)
        else:
            found.stopped_by = result.status
            break
        nodes = bracket.next_probe()
    found.largest_ok_nodes, found.smallest_oom_nodes = bracket.largest_ok, bracket.smallest_oom
    return found


def _table(found: list[Capacity]) -> Table:
    def count(value: int | None) -> str:
        return "" if value is None else f"{value:,}"

    rows = [
        [
            item.engine + f", {item.device}" * (item.device != "cpu"),
            ", ".join(
                f"{key.removeprefix('graph.')}={value}" for key, value in item.settings.items()
            ),
            format_bytes(item.limit_bytes),
            count(item.largest_ok_nodes),
            count(item.smallest_oom_nodes),
            format_seconds(item.epoch_seconds),
            str(item.probes),
            item.stopped_by or ("" if item.largest_ok_nodes else "nothing fits"),
        ]
        for item in found
    ]
    columns = ["Engine", "Case", "Limit", "Nodes that fit", "Nodes that do not"]
    inference = all((item.case or {}).get("mode") == "inference" for item in found)
    columns.append("Forward pass" if inference else "Epoch")
    return Table("Capacity", [*columns, "Probes", "Stopped by"], rows)
