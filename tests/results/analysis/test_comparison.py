"""`gcnbench compare`: what counts as a regression."""

import io
import json
import math
import random
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.verdict import judge
from tests.helpers import MIB, made_up, store, sweep


def repeated(seconds, peak=100 * MIB, scatter=(0.98, 1, 1.02), **fields):
    return [
        made_up(seconds=seconds * f, peak=peak, repeat=n, **fields) for n, f in enumerate(scatter)
    ]


@pytest.mark.parametrize(
    ("new", "words", "status", "text"),
    [
        (repeated(1.05), "", 0, "1.05 (0.96 – 1.15)"),
        (repeated(1.12), "--threshold 2%", 1, "slower"),
        (repeated(1.3), "", 1, "1.30 (1.19 – 1.42)"),
        (repeated(1.3, scatter=(0.6, 1, 1.7)), "", 0, "Unstable"),
        (repeated(1.3, scatter=[1]), "", 0, "needs 5 repeats"),
        (repeated(0.5), "", 0, "0.50"),
        (repeated(1, peak=130 * MIB), "", 1, "more memory"),
        (repeated(1, status="oom"), "", 1, "ok -> oom"),
        (repeated(1, status="diverged"), "", 1, "now diverged"),
        (repeated(1) + repeated(1, engine="torch"), "", 0, "Only in NEW: torch"),
        (repeated(1, machine={"cpu": "Other"}), "", 0, "The machines differ"),
        (repeated(1.3, config={"engine": {"python": "other"}}), "", 1, "slower"),
        (repeated(1, config={"threads": 7}), "", 2, "no case is in both"),
        (repeated(1), "--threshold 10", 2, "such as 15%"),
    ],
)
def test_compare(new, words, status, text, capsys):
    folders = store("old", repeated(1)), store("new", new)
    assert main(["compare", *folders, *words.split()]) == status
    assert text in "".join(capsys.readouterr())


def of_epochs(*repeats, **fields):
    results = [made_up(seconds=sorted(e)[len(e) // 2], **fields) for e in repeats]
    return [replace(r, repeat=k, epoch_seconds=repeats[k]) for k, r in enumerate(results)]


def entry_of(*words):
    with redirect_stdout(io.StringIO()) as out:
        main(["compare", *words, "--json"])
    (entry,) = json.loads(out.getvalue())
    return entry


def finding(old, new):
    return entry_of(store("old", old), store("new", new))


def test_a_slowdown_under_noise_shows_in_the_quickest_epochs():
    def noisy(quiet, medians):
        return of_epochs(*([quiet * (1 + k / 100), m, m] for k, m in enumerate(medians)))

    old, medians = noisy(0.01, (0.03, 0.015, 0.02)), (0.015, 0.02, 0.03)
    assert finding(old, noisy(0.0105, medians))["verdict"] == "same"
    assert gcnbench.compare(old, noisy(0.013, medians)) == ["fused at 1k nodes, 2k edges: slower"]
    one_lucky = [old[0], *noisy(0.013, medians)[1:]]
    assert finding(one_lucky, noisy(0.013, medians))["verdict"] == "inconclusive"


@pytest.mark.parametrize(("disturbed", "verdict"), [(False, "slower"), (True, "inconclusive")])
def test_a_slowdown_that_spares_some_epochs_is_not_the_same(disturbed, verdict):
    new = of_epochs(*[[1, 2, 2]] * 3)
    new[0] = replace(new[0], disturbed=disturbed)
    assert finding(of_epochs(*[[1, 1, 1]] * 3), new)["verdict"] == verdict


def test_a_longer_run_gains_nothing_from_its_further_epochs():
    assert finding(of_epochs(*[[2, 2, 2, 2, 1]] * 3), of_epochs(*[[2, 2]] * 3))["verdict"] == "same"


def test_swamped_repeats_are_set_aside_unless_the_other_side_has_no_better():
    old = repeated(1, scatter=(1, 200, 1.02, 210, 1.01))
    assert finding(old, repeated(1.3, scatter=(190, 1, 1.02, 1.5, 205)))["verdict"] == "slower"
    assert finding(old, repeated(200, scatter=(1, 1.01, 1.02, 1, 1)))["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("noise", "least_found"),
    [
        (lambda rng: rng.gauss(0, 0.04), 0.99),
        (lambda rng: rng.expovariate(30) + 5 * (rng.random() < 0.2), 0.9),  # a busy neighbour
        (lambda rng: rng.gauss(0, 0.1), 0.5),
    ],
)
def test_each_error_is_rarer_than_1_in_100(noise, least_found, monkeypatch):
    monkeypatch.setattr("gcnbench.results.analysis.verdict.MOST_REPEATS", 0)
    rng, draws, result = random.Random(0), 400, made_up()

    def side(factor):
        times = enumerate(factor * math.exp(noise(rng)) for _ in range(5))
        fields = ({"repeat": k, "epoch_seconds": [t], "epoch_median_seconds": t} for k, t in times)
        return Point([replace(result, peak_cpu_bytes=None, **own) for own in fields], {})

    same, slowed = (
        Counter(judge(side(1), side(factor), 0.15, True).finding.verdict for _ in range(draws))
        for factor in (1, 1.3)
    )
    assert same["slower"] < draws / 100 and slowed["same"] + slowed["faster"] < draws / 100
    assert slowed["slower"] >= least_found * draws


def test_the_repeats_that_are_named_are_the_fewest_that_decide():
    def sides(times):
        scatter = (0.8, 1, 1.25) * times
        return repeated(1, scatter=scatter), repeated(1.3, scatter=scatter)

    assert finding(*sides(1)).items() >= {"rule": "scatter", "repeats": 12}.items()
    assert [finding(*sides(times))["verdict"] for times in (1, 3, 4)] == [
        *["inconclusive"] * 2,
        "slower",
    ]
    with pytest.warns(UserWarning, match="decided by repeats=12"):
        assert gcnbench.compare(*sides(1)) == []
    with pytest.warns(UserWarning, match="over 100 repeats"):
        assert gcnbench.compare(repeated(1), repeated(1.149)) == []


@pytest.mark.filterwarnings("ignore:.*inconclusive")
def test_a_real_sweep_matches_itself(no_report):
    sweep("engine=scipy", "repeats=2")
    results = gcnbench.load_results("out")
    slower = [replace(r, status="timeout") for r in results]
    assert gcnbench.compare(results, results) == []
    assert gcnbench.compare(results, slower) == ["scipy at 300 nodes, 600 edges: now timeout"]


def verdicts(capsys, *words, status=0):
    assert main(["compare", *words, "--json"]) == status
    out, err = capsys.readouterr()
    return json.loads(out), err


@pytest.mark.parametrize(
    ("new", "verdict", "rule", "status", "strict"),
    [
        (repeated(1.04), "same", "interval", 0, 0),
        (repeated(0.5), "faster", "interval", 0, 0),
        (repeated(1.3), "slower", "interval", 1, 1),
        (repeated(1.3, scatter=(0.6, 1, 1.7)), "inconclusive", "scatter", 0, 3),
        (repeated(1.1), "inconclusive", "scatter", 0, 3),
        (repeated(2, disturbed=True), "inconclusive", "disturbed", 0, 3),
        (repeated(0.9), "inconclusive", "no slower", 0, 0),
        (repeated(1, scatter=(1, 1, 1.5)), "same", "quickest repeats", 0, 0),
        (repeated(1, scatter=[1]), "inconclusive", "scatter", 0, 3),
        (repeated(4, scatter=[1]), "slower", "one repeat", 1, 1),
        (repeated(4, scatter=[1], disturbed=True), "inconclusive", "scatter", 0, 3),
        (repeated(1, peak=130 * MIB), "more_memory", "peak", 1, 1),
        (repeated(1, status="oom"), "stopped", "status", 1, 1),
    ],
)
def test_each_verdict_and_its_exit_status(new, verdict, rule, status, strict, capsys):
    folders = store("old", repeated(1)), store("new", new)
    (entry,), _ = verdicts(capsys, *folders, status=status)
    assert (entry["verdict"], entry["rule"]) == (verdict, rule)
    assert verdicts(capsys, *folders, "--strict", status=strict)[0] == [entry]


def test_a_case_without_a_time_is_not_called_the_same():
    failed = repeated(1, status="oom")
    assert finding(failed, failed)["verdict"] == "unfinished"
    assert finding(failed, repeated(1))["verdict"] == "recovered"


def test_json_has_the_ratios_and_their_ends(capsys):
    folders = store("old", repeated(1)), store("new", repeated(1.3, peak=110 * MIB))
    (entry,), _ = verdicts(capsys, *folders, status=1)
    assert entry["case"] == "fused at 1k nodes, 2k edges"
    ratios = [
        entry[f"{of}_ratio{end}"] for of in ("time", "memory") for end in ("", "_low", "_high")
    ]
    assert ratios == pytest.approx([1.3, 1.186, 1.425, 1.1, 1.1, 1.1], abs=0.005)


def test_a_case_that_new_lacks_is_named_and_fails_a_strict_gate(capsys):
    folders = store("old", repeated(1) + repeated(1, engine="torch")), store("new", repeated(1))
    (kept, lost), warnings = verdicts(capsys, *folders)
    assert (kept["verdict"], lost["rule"], lost["time_ratio"]) == ("same", "missing", None)
    assert lost["case"].startswith("torch") and "give --strict" in warnings
    assert main(["compare", *folders, "--strict"]) == 3
    assert main(["compare", *reversed(folders), "--strict"]) == 0


@pytest.mark.parametrize(
    ("time", "machine", "verdict", "rule"),
    [
        (1.3, 1, "slower", "interval"),
        (1.3, 1.3, "inconclusive", "machine"),  # the machine explains it
        (2.5, 1.3, "slower", "interval"),  # but not this much
        (1, 0.7, "inconclusive", "machine"),  # a faster machine hides it
        (0.7, 0.7, "inconclusive", "no slower"),
        (1, 1.3, "inconclusive", "no slower"),
    ],
)
@pytest.mark.parametrize("field", ["yardstick_seconds", "arithmetic_yardstick_seconds"])
def test_a_yardstick_tells_machine_from_program(time, machine, verdict, rule, field, capsys):
    steady = {"yardstick_seconds": 0.01, "arithmetic_yardstick_seconds": 0.01}
    old, new = repeated(1, **steady), repeated(time, **steady | {field: 0.01 * machine})
    folders = store("old", old), store("new", new)
    (entry,), warnings = verdicts(capsys, *folders, status=int(verdict == "slower"))
    assert (entry["verdict"], entry["rule"]) == (verdict, rule)
    assert entry["yardstick_ratio"] == pytest.approx(machine)
    assert ("use compare --by" in warnings) == (rule == "machine")


DRIFT = 1, 1.6, 0.7, 2.2, 1.3


def in_turns(*sides):
    """Of sides that are a time and further fields, on a machine that drifts."""
    results = [
        made_up(seconds=seconds * drift, repeat=repeat, **fields)
        for repeat, drift in enumerate(DRIFT)
        for seconds, fields in sides
    ]
    return [replace(r, finished=f"2026-01-01T00:{n:02}:00") for n, r in enumerate(results)]


def hidden(width):
    return {"config": {"model": {"hidden": width}}}


def test_pairs_see_through_a_drift_and_the_first_value_is_the_baseline(capsys):
    folder = store("out", in_turns((1, hidden(64)), (1.3, hidden(16)), (1, hidden(32))))
    (slower, same), _ = verdicts(capsys, folder, "--by", "model.hidden", status=1)
    assert "model.hidden=16" in slower["case"] and "model.hidden=64" in slower["against"]
    assert (slower["verdict"], slower["rule"]) == ("slower", "paired interval")
    assert slower["time_ratio_low"] == pytest.approx(1.3) and same["verdict"] == "same"


def test_one_disturbed_pair_makes_no_false_claim():
    def verdict(seconds, disturbance):
        results = in_turns((1, hidden(64)), (seconds, hidden(16)))
        results[1] = made_up(seconds=disturbance, finished=results[1].finished, **hidden(16))
        return entry_of(store("out", results), "--by", "model.hidden")["verdict"]

    assert verdict(1.3, 50) == "slower"
    assert verdict(1.3, 0.7) == verdict(1, 2) == "inconclusive"


def test_sides_that_did_not_take_turns_are_not_paired(capsys):
    results = in_turns((1, hidden(64)), (1.2, hidden(16)))
    results[1::2] = [replace(r, finished="2026-02-01T00:00:00") for r in results[1::2]]
    (entry,), warnings = verdicts(capsys, store("out", results), "--by", "model.hidden")
    assert entry["verdict"] == "inconclusive" and "one after the other" in warnings


def test_by_engine_pairs_each_size_with_its_own(capsys):
    other = {"engine": "distributed", "config": {"engine": {"workers": 2}}}
    results = [*repeated(1), *repeated(9, nodes=5000)]
    results += [*repeated(2, **other), *repeated(9, nodes=5000, **other), *repeated(1, edges=9)]
    (small, large, lone), _ = verdicts(capsys, store("out", results), "--by", "engine", status=1)
    assert (small["time_ratio"], large["time_ratio"]) == pytest.approx((2, 1))
    assert lone["rule"] == "missing"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("out", "give either two sweeps"),
        ("out out --by engine", "give either two sweeps"),
        ("out --by engine", "every result has engine=fused; they differ in model.hidden"),
        ("out --by hiden", "it is no key of these cases; they differ in model.hidden"),
        ("out --by repeat", "it is no key"),
        ("out --by mode", "different work"),
    ],
)
def test_a_wrong_call_is_named(words, message, capsys):
    store("out", in_turns((1, hidden(64)), (1, hidden(16))))
    assert main(["compare", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_real_sweep_by_a_key(no_report, capsys):
    first, second = sweep("engine=scipy", "engine.env.SIDE=b,a")
    assert first["yardstick_seconds"] > 0
    capsys.readouterr()
    (entry,), _ = verdicts(capsys, "out", "--by", "engine.env.SIDE", "--threshold", "100000%")
    ratio = min(second["epoch_seconds"]) / min(first["epoch_seconds"])
    assert "SIDE=a" in entry["case"] and entry["time_ratio"] == pytest.approx(ratio)
