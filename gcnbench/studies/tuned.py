"""The classic models as Luo et al. 2024 tuned them (arXiv:2406.08993).

The first engine trains each case to the end. If there are others, all are then timed on their way
to nearly the validation accuracy that it reached.
"""

from collections.abc import Callable
from dataclasses import replace

from gcnbench.base.errors import UsageError
from gcnbench.harness.case import Case, Limits
from gcnbench.results.findings import Chart, Findings
from gcnbench.results.identity import digest
from gcnbench.studies.study import Study, Trial, Unfinished

ACCURACY, PRECISION = "Test accuracy", "bfloat16 against float32"
TIME = "Time to reach the validation accuracy"
FIGURES = {
    "amazon_computers": {"gcn": 93.99, "sage": 93.25, "gat": 94.09},
    "amazon_photo": {"gcn": 96.10, "sage": 96.78},
}
FROM_PUBLISHED, FROM_FLOAT32 = 1.5, 0.5  # the tolerances, in points
NOTES = {
    ACCURACY: "A run is one seed, on the data set's stored split. It counts with the test accuracy "
    "of the epoch that has the best validation accuracy. Settings and figures are from Luo et al. "
    "2024; nothing was chosen by test accuracy.",
    PRECISION: "The test accuracy in bfloat16 less that in float32, seed by seed, in points.",
    TIME: "The seconds in training epochs until the validation accuracy first comes within "
    "{margin} point(s) of the best that the first run above reached. Each run has a fresh process "
    "and {threads} thread(s). Set-up and validation are not counted. Engines draw their own "
    "dropout masks, so their numbers of epochs differ by chance.",
}

Trials = dict[int, Trial]  # by seed


def run(study: Study) -> Findings:
    rows: dict[str, list[Case]] = {}
    for case in filter(_is_tuned, study.cases):
        rows.setdefault(_row(case), []).append(case)
    if not rows:
        graph = study.cases[0].graph.name
        raise UsageError(f"graph={graph} has tuned settings for model={','.join(FIGURES[graph])}")
    found = {row: _accuracy_trials(study, cases[0]) for row, cases in rows.items()}
    if not (trials := {row: own for row, own in found.items() if own}):
        raise UsageError("study.stored_only=true, but trials.jsonl has no run of these cases")

    first = study.cases[0]
    findings = Findings("Tuned GCN, GraphSAGE and GAT", notes=dict(NOTES))
    findings.notes[TIME] = NOTES[TIME].format(margin=study.options["margin"], threads=first.threads)
    findings.charts = [Chart("tuned", "Test accuracy (%)", "", "Each model, as it was tuned.")]
    for row, own in trials.items():
        case = rows[row][0]
        _add_accuracy(study, findings, case, own)
        if case.precision != "float32":
            exact = trials.get(_row(replace(case, precision="float32")), {})
            _add_gap(study, findings, case, own, exact)
    for row, own in trials.items():
        if len(rows[row]) > 1 and rows[row][0].precision == first.precision:
            _add_times(study, findings, rows[row], own)
    findings.notes = {row.table: findings.notes[row.table] for row in findings.rows}
    return findings


def _is_tuned(case: Case) -> bool:
    return case.graph.name not in FIGURES or case.model.name in FIGURES[case.graph.name]


def _row(case: Case) -> str:
    """Equal for cases that differ only in their engines."""
    return digest({**case.definition(), "engine": None})


def _names(study: Study, case: Case) -> tuple[str, str]:
    """For a table's first two columns."""
    model = case.model
    said = case.engine.name, f"model={model.name}", f"precision={case.precision}"
    graph = ", ".join(part for part in study.name(case).split(", ") if part not in said)
    what = f"{model.name} {model.layers} x {model.hidden}, {case.precision}, {case.engine.name}"
    return graph, what


def _kept(
    study: Study, label: str, case: Case, seeds: range, run: Callable[[int], Trial]
) -> Trials:
    """Limits decide no result, so they are not part of a trial's key."""
    graph_seed = case.seed if case.graph.generated else None
    keys = {s: digest([replace(case, seed=s, limits=Limits()).id, graph_seed]) for s in seeds}
    if study.options["stored_only"]:
        return study.stored(label, keys)
    return dict(zip(keys, study.kept(label, keys, run), strict=True))


def _accuracy_trials(study: Study, case: Case) -> Trials:
    def train(seed: int) -> Trial:
        return study.train(replace(case, seed=seed), study.labelled(case))[1]

    # Runs count whatever their threads and environment, so that parts run apart add up.
    anywhere = replace(
        case, engine=replace(case.engine, env={}, usual_env={}, python=None), threads=1
    )
    return _kept(study, ", ".join(_names(study, case)), anywhere, study.seeds(case), train)


def _add_accuracy(study: Study, findings: Findings, case: Case, trials: Trials) -> None:
    figure = FIGURES.get(case.graph.name, {}).get(case.model.name)
    values = [trial.accuracy for trial in trials.values()]
    row = findings.add(ACCURACY, *_names(study, case), values, figure)
    row.tolerance = FROM_PUBLISHED if figure else None
    findings.charts[0].plot(row.graph, case.precision, [case.model.name], [row])


def _add_gap(study: Study, findings: Findings, case: Case, own: Trials, exact: Trials) -> None:
    if gaps := [own[seed].accuracy - exact[seed].accuracy for seed in own if seed in exact]:
        findings.add(PRECISION, *_names(study, case), gaps, unit="").tolerance = FROM_FLOAT32
        for path in {trial.implementation for trial in own.values()} - {None}:
            if (remark := f" It ran as: {path}.") not in findings.notes[PRECISION]:
                findings.notes[PRECISION] += remark


def _add_times(study: Study, findings: Findings, cases: list[Case], full: Trials) -> None:
    if not (best := next(iter(full.values())).validation):
        return
    target = round(max(best - study.options["margin"], 0.01), 2)
    ours = None
    for case in cases:
        graph, what = _names(study, case)
        try:
            trials = _timed_trials(study, case, target / 100)
        except Unfinished as error:
            findings.notes[TIME] += f" On {graph}, {what} ended as {error}."
            continue
        if not trials:
            continue
        reached = all((trial.validation or 0) >= 100 * (target / 100) for trial in trials)
        goal = f"to {target}%" if reached else f"stopped short of {target}%"
        seconds = [trial.seconds or 0 for trial in trials]
        row = findings.add(TIME, graph, f"{what}, {goal}", seconds, unit=" s")
        findings.add(TIME, graph, f"{what}, epochs", [trial.epochs for trial in trials], unit="")
        if case is cases[0]:
            ours = row.mean if reached else None
        elif ours:
            over = f"{what}, over {cases[0].engine.name}" + ", at least" * (not reached)
            findings.add(TIME, graph, over, [value / ours for value in seconds], unit="×")


def _timed_trials(study: Study, case: Case, accuracy: float) -> list[Trial]:
    train = replace(case.train, stop_accuracy=accuracy, seconds=study.options["timed_seconds"])
    timed = replace(case, train=train)

    def measure(seed: int) -> Trial:
        return study.measure(case, replace(timed, seed=seed))

    label = ", ".join([*_names(study, case), "timed"])
    seeds = study.seeds(case, study.options["timed_seeds"])
    return list(_kept(study, label, timed, seeds, measure).values())
