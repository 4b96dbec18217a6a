"""Nothing that is stored or shown holds a secret, and the case gets it all the same."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.results.store import read_study
from tests.harness.runner.sweeps import statuses, sweep
from tests.helpers import PLUGINS, QUICK, ROOT, UNTRACKED, cases_of, mlflow_runs, rows

WORDS = (
    "engine=quoting",
    "+engine.env.WANDB_API_KEY=hunter1",
    "+engine.env.DB=postgres://me:hunter2@host",
    "engine.word=a-${oc.env:TOKEN}",
    "+engine.env.OMP_PLACES=cores",
)
TOLD = "a-hunter3 hunter1 postgres://me:hunter2@host"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter3")


def leaks(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    return [str(file) for file in files if b"hunter" in file.read_bytes() and file.name != "told"]


def test_no_file_and_no_output_of_a_sweep_holds_one(capfd):
    assert main([PLUGINS, *QUICK, *WORDS, "engine.fails=false,true"]) == 1
    assert Path("told").read_text() == f"{TOLD}\n"
    assert leaks(".") == [] and "hunter" not in "".join(capfd.readouterr())
    finished, failed = rows()
    assert finished["config"]["engine"]["env"]["OMP_PLACES"] == "cores"
    assert failed["error"] == "RuntimeError: refused a-*** *** postgres://***@host"
    assert "refused" in Path("out", failed["log"]).read_text() and len(mlflow_runs()[1]) == 2


def test_cases_that_differ_in_one_differ_and_resume(no_report, monkeypatch):
    first = sweep(*WORDS)
    assert sweep(*WORDS) == first
    monkeypatch.setenv("TOKEN", "hunter4")
    both = sweep(*WORDS)
    assert statuses(both) == ["ok", "ok"]
    assert len({row["config"]["engine"]["word"] for row in both}) == 2


@pytest.mark.parametrize(
    "word", ["engine.env.PASSWORD=pw", "engine.env.OMP_X=${oc.env:TOKEN}", "engine.env.A=b://c:d@e"]
)
def test_an_id_gives_no_password_away(word, tmp_path, monkeypatch):
    (ours,), (plain,) = cases_of(word), cases_of("engine.env.OMP_X=1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a reader"))
    assert cases_of(word)[0].id != ours.id and cases_of("engine.env.OMP_X=1")[0].id == plain.id


def test_a_local_job_gets_them_though_its_files_do_not(no_report):
    assert statuses(sweep(*WORDS, "hydra/launcher=submitit_local")) == ["ok"]
    assert Path("told").read_text() == f"{TOLD}\n" and leaks("out") == []


@pytest.mark.parametrize(
    "words",
    [
        ["--plan", "+engine.env.WANDB_API_KEY=hunter1,hunter4"],
        ["--cfg", "job"],
        ["--cfg", "all", "--resolve", "name=${oc.env:TOKEN}"],
        ["--info", "config"],
        ["--plan", "train.lr=${oc.env:TOKEN}"],
        ["--plan", "+engine.env.HF_TOKEN=hunter 4("],
        ["--plan", "graph.path=https://me:hunter4@host/edges.csv"],
        ["--plan", "--token=hunter4"],
    ],
)
def test_what_is_printed_in_place_of_a_run(words, capfd):
    main([PLUGINS, *WORDS, *words])
    printed = "".join(capfd.readouterr())
    assert "***" in printed and "hunter" not in printed


def test_a_stored_command_is_not_run_with_stars_for_a_password(capsys):
    assert main(["--plan", "+engine.env.DB='postgres://***@host'"]) == 2
    assert "give the value whole" in capsys.readouterr().err


def test_a_failed_download(capfd):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:hunter1@127.0.0.1:{server.server_port}/data?token=hunter2"
        status = main(["graph=cora", f"graph.url={url}", "data_dir=data", UNTRACKED])
        server.shutdown()
    printed = "".join(capfd.readouterr())
    assert (status, asked) == (2, ["/data/ind.cora.x?token=hunter2"])
    assert "403" in printed and "hunter" not in printed and leaks(".") == []


def stored_by_the_first_release(config, word):
    env = {"WANDB_API_KEY": word, "DB": "postgres://me:hunter2@host", "OMP_PLACES": "cores"}
    return config | {"engine": config["engine"] | {"env": env, "word": "a-hunter3"}}


def test_old_rows_are_hidden_as_they_are_read(no_report, monkeypatch):
    monkeypatch.delenv("TOKEN")
    row = rows(ROOT / "tests/fixtures/format-1")[0] | {"error": f"refused {TOLD}"}
    row["command"] = f"gcnbench {' '.join(WORDS)}"
    old = [
        row
        | {"case_id": str(n), "config": stored_by_the_first_release(row["config"], f"hunter{n}")}
        for n in (1, 4)
    ]
    Path("out").mkdir()
    Path("out/results.jsonl").write_text("".join(json.dumps(one) + "\n" for one in old))
    read = gcnbench.load_results("out")
    assert "hunter" not in repr(read) and read[0].config != read[1].config
    assert read[0].config["engine"]["env"]["OMP_PLACES"] == "cores"
    sweep()
    assert leaks("out") == [] and gcnbench.load_results("out")[:2] == read


def test_an_old_study_is_hidden_as_it_is_read():
    study = json.loads((ROOT / "reports/studies/karate/study.json").read_text())
    study["configs"] = [stored_by_the_first_release(study["configs"][0], "hunter1")]
    study["command"] += f" {' '.join(WORDS)}"
    study["rows"][0]["graph"] = "karate, engine.env.WANDB_API_KEY=hunter1"
    Path("study.json").write_text(json.dumps(study))
    read = read_study(Path())
    assert "hunter" not in repr(read) and read["rows"][1:] == study["rows"][1:]
