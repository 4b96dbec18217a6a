"""The child's side of a study."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from gcnbench.case import Case
from gcnbench.studies.lab import Lab
from gcnbench.targets import load_target
from gcnbench.worker.jobs import Report, job
from gcnbench.worker.measure import libraries


@job
def study(request: dict[str, Any], report: Report) -> None:
    cases = [Case.from_dict(case) for case in request["cases"]]
    files = dict(zip((case.id for case in cases), map(Path, request["graph_files"]), strict=True))
    options = request["options"]
    lab = Lab(cases, files, options, Path(request["trials"]), lambda text: report(phase=text))
    findings = load_target(options["target"])(lab)
    report(findings=asdict(findings), libraries=libraries())
