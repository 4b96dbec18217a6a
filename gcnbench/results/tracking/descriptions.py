"""The Markdown that MLflow shows on a run's page. Whatever a name or an error holds stays text."""

import re
from itertools import accumulate

from mlflow.utils.validation import MAX_TAG_VAL_LENGTH

from gcnbench.base.errors import one_line
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.record import Result
from gcnbench.results.report.tables import plain
from gcnbench.results.tracking.links import Links
from gcnbench.results.tracking.overview import Overview, doubts, outcome

LAST_LINE = "*gcnbench rewrites the text above this line, and keeps your notes below it.*"
OUR_LENGTH = MAX_TAG_VAL_LENGTH // 2  # the rest is for those notes
STATES = {
    "RUNNING": "**This sweep is running.** Its figures and its report arrive when it ends. If its "
    "machine went down, resume it or run `gcnbench sync DIR`.",
    "KILLED": "**This sweep was stopped before its last case.** To resume it, repeat its command "
    "with the same `out`.",
}
NO_FIGURES = " For the figures of the cases so far, run `gcnbench sync DIR`."
# The UI's dialect also makes links of `@name` and `www.`, and a remote image of `:octocat:`.
_SYNTAX = re.compile(r"[\\`*\[\]|~$<>&#@:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|\.(?=\.)", re.I)


def _text(text: str, limit: int = 400) -> str:
    """As character references, since that dialect lets a backslash escape only some marks."""
    return _SYNTAX.sub(lambda mark: f"&#{ord(mark[0])};", one_line(plain(text), limit))


def of_case(result: Result, sweep: str, parent: str, links: Links) -> str:
    if result.status == "ok":
        unit = "a forward pass" if result.mode == "inference" else "an epoch"
        measured = {
            unit: format_seconds(result.epoch_median_seconds),
            "at the peak": format_bytes(result.device_peak_bytes),
        }
        first = ", ".join(f"**{value}** {what}" for what, value in measured.items() if value)
        if reasons := doubts(result):
            first += f". **Warning:** {', '.join(reasons)}"
    else:
        reason = _text(result.error or "")
        first = f"**{_text(outcome(result))}**" + f": {reason}" * bool(reason)
    if result.profile_operations or result.profile_file:
        first += ". Its profile is under Artifacts"
    return (
        f"{first.removesuffix('.')}.\n\nA case of [{_text(sweep)}]({links.run(parent)}), which has "
        f"[the figures and the report]({links.file(parent)})."
    )


def is_of_case(description: str) -> bool:
    """Whether it is still as `of_case` wrote it, with no note of the user's."""
    return bool(re.fullmatch(r".*\n\nA case of \[.*\[the figures and the report\]\S*", description))


def of_sweep(run_id: str, links: Links, state: str, overview: Overview | None, earlier: str) -> str:
    """`earlier` is the description that the run has now."""
    notes = earlier.rpartition(LAST_LINE)[2].strip()
    ending = f"\n\n---\n\n{LAST_LINE}" + f"\n\n{notes}" * bool(notes)
    room = min(OUR_LENGTH, MAX_TAG_VAL_LENGTH - len(ending))
    text = _menu(run_id, links, overview)  # first, since the UI folds all but five lines away
    if len(text) > room:
        return earlier
    parts = _details(overview) if overview else []
    if state in STATES:
        parts.insert(0, f"\n\n{STATES[state]}" + NO_FIGURES * (state == "KILLED" and not overview))
    return text + _fitting(parts, room - len(text)) + ending


def _menu(run_id: str, links: Links, overview: Overview | None) -> str:
    entries = {}
    if overview:
        entries["Figures"] = links.file(run_id)
    if overview and overview["report"]:
        entries["Report"] = links.file(run_id, overview["report"])
    entries["Cases"] = links.cases(run_id)
    if overview and overview["unfinished"]:
        entries["Unfinished cases"] = links.cases(run_id, "tags.status != 'ok'")
    entries["All sweeps"] = links.sweeps()
    return " · ".join(f"[{name}]({address})" for name, address in entries.items())


def _details(overview: Overview) -> list[str]:
    # The reasons come before the figures, so that no fold or cut can part the two.
    caution = f" (warning: {', '.join(overview['doubts'])})" * bool(overview["doubts"])
    parts = [f"\n\n**In short{caution}:** {_text(overview['summary'], 1000)}"]
    parts += [f"\n\n**Warning:** {_text(warning, 600)}" for warning in overview["warnings"]]
    if overview["command"]:
        parts.append(f"\n\n**Command:** {_text(overview['command'])}")
    head = "\n\n| Unfinished case | Status | Reason |\n|---|---|---|"
    for number, row in enumerate(overview["unfinished"]):
        cells = " | ".join(_text(cell, 120) for cell in row)
        parts.append(head * (number == 0) + f"\n| {cells} |")
    return parts


def _fitting(parts: list[str], room: int) -> str:
    """MLflow would cut a longer text in the middle of a row."""
    more = "\n\nThe report has the rest."
    kept = sum(total + len(more) <= room for total in accumulate(map(len, parts)))
    return "".join(parts[:kept]) + more * (kept < len(parts) and len(more) <= room)
