"""A real server and a real browser."""

import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from gcnbench.cli.main import main
from gcnbench.results.tracking.connection import QUIET_MLFLOW
from gcnbench.results.tracking.links import Links
from gcnbench.results.tracking.tracker import Tracker
from gcnbench.results.uris import Tracking
from tests.browser import new_page
from tests.helpers import MIB, QUICK, alive, made_up, mlflow_runs, start, store, wait_for
from tests.results.tracking.stores import files_of, sweep_runs

SCIPY = (*QUICK, "engine=scipy")


@contextmanager
def mlflow_ui(*words):
    process = start("ui", *words)
    try:
        link = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())
        assert link, process.stderr.read()
        yield process, link[0]
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)


ODD = "*a* <img src=//x.invalid/a> [b](//x.invalid) | :octocat: @c www.x.invalid `d` &lt; _e_"


def two_sweeps():
    def case(sweep, minute, nodes, **fields):
        finished = f"2025-01-01T{minute // 60:02}:{minute % 60:02}:00.000+00:00"
        fields |= {"sweep_id": sweep, "finished": finished, "baseline_cpu_bytes": MIB}
        return made_up(nodes, 2 * nodes, nodes / 1e6, nodes * 1024, **fields)

    stopped = {"engine": "torch", "status": "oom", "phase": "train", "error": ODD}
    older = [case("a", 1, 500), case("a", 2, 5000, **stopped)]
    sizes = [(engine, 1024 * n) for n in (1, 51) for engine in ("fused", "torch")]
    newer = [case("b", 10 + n, nodes, engine=engine) for n, (engine, nodes) in enumerate(sizes)]
    assert main(["sync", store("before", older)]) == main(["sync", store("after", newer)]) == 0


@contextmanager
def browsing():
    """A window of a laptop's size, from which nothing may leave the loopback."""
    from playwright.sync_api import expect, sync_playwright

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page, outside = new_page(playwright), []
        page.set_viewport_size({"width": 1280, "height": 800})
        page.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), refuse)
        yield page, expect
    assert not outside


def shows_the_figure(page, expect, file):
    """The very file, whole and large enough to read, without scrolling."""
    image = page.locator("img[src^='blob:']").first
    expect(image).to_be_in_viewport(ratio=1)
    assert image.bounding_box()["width"] >= 480
    size = "async e => (await (await fetch(e.src)).blob()).size"
    assert image.evaluate(size) == file.stat().st_size


def follow(page, expect, name):
    """MLflow would open a description's link in a new tab, which is slow to load."""
    found = page.get_by_role("link", name=name, exact=True)
    expect(found).to_be_in_viewport()
    page.goto(found.evaluate("link => link.href"))


def close_assistant(page):
    page.locator("[data-component-id='mlflow.assistant.chat_panel.close']").click()


@pytest.mark.slow
def test_browsing_two_sweeps_and_an_experiment_that_was_made_there(empty_store, in_process):
    two_sweeps()
    with mlflow_ui() as (process, link), browsing() as (page, expect):
        assert process.stdout.readline() == "That link opens the newest sweep, after (test).\n"
        all_sweeps = process.stdout.readline().removeprefix("All sweeps: ").strip()

        def shows_the_figure_of(sweep):
            shows_the_figure(page, expect, files_of(sweep_runs()[sweep])["overview.png"])

        page.goto(link)
        shows_the_figure_of("after (test)")
        page.reload()
        shows_the_figure_of("after (test)")
        close_assistant(page)
        page.get_by_role("tab", name="Overview").click()
        page.get_by_role("link", name="torch 52.2k/104k").click()
        expect(page.get_by_text("52.2 ms an epoch, 51 MiB at the peak.")).to_be_in_viewport()
        page.go_back()
        page.go_back()
        shows_the_figure_of("after (test)")

        page.goto(all_sweeps)
        page.get_by_role("link", name="before (test)").click()
        expect(page.get_by_role("cell", name=ODD, exact=True)).to_be_attached()
        follow(page, expect, "Unfinished cases")
        expect(page.get_by_text(re.compile(r"^1 matching run"))).to_be_visible()
        page.get_by_role("link", name="oom in train: torch 5k/10k").click()
        expect(page.get_by_text(f"oom in train: {ODD}.")).to_be_visible()
        follow(page, expect, "the figures and the report")
        shows_the_figure_of("before (test)")

        address = link.partition("#")[0]
        made = page.request.post(  # as the UI's dialogue does
            f"{address}ajax-api/2.0/mlflow/experiments/create", data={"name": "mine"}
        ).json()["experiment_id"]
        assert main(["sync", "before", "tracking.experiment=mine"]) == 0
        (parent,) = sweep_runs(experiment="mine").values()
        page.goto(address + Links(made).file(parent.info.run_id))
        (figure,) = Path("mlartifacts", made).rglob("overview.png")
        shows_the_figure(page, expect, figure)
        servers = psutil.Process(process.pid).children(recursive=True)
    wait_for(lambda: not alive(servers), 10)


@contextmanager
def mlflow_server(prefix):
    """A team's: MLflow's own command, which keeps the artifacts where its clients cannot look."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = f"--port={port}", "--workers=1", f"--static-prefix={prefix}"
    places = "--backend-store-uri=sqlite:///mlflow.db", "--artifacts-destination=served"
    env = os.environ | QUIET_MLFLOW | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", *words, *places
    server, address = subprocess.Popen(command, env=env), f"http://127.0.0.1:{port}{prefix}"

    def answers():
        assert server.poll() is None
        with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
            return True

    try:
        wait_for(answers)
        yield address
    finally:
        for process in *psutil.Process(server.pid).children(recursive=True), server:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@pytest.mark.slow
def test_links_and_previews_on_a_real_server(empty_store, in_process, capsys):
    engines = ("fused", 0.001), ("torch", 0.316)
    common = {"sweep_id": "a", "finished": "2025-01-01T00:00:00.000+00:00", "disturbed": True}
    store("out", [made_up(seconds=time, engine=name, **common) for name, time in engines])
    with mlflow_server("/team") as address, browsing() as (page, expect):
        uri = f"tracking.uri={address}"
        assert main(["sync", "out", uri]) == main(["ui", uri]) == 0
        page.goto(re.search(r"its own UI: (\S+)", capsys.readouterr().out)[1])
        (figure,) = Path("served").rglob("overview.png")
        shows_the_figure(page, expect, figure)
        close_assistant(page)
        page.get_by_role("tab", name="Overview").click()
        expect(page.get_by_text("In short (warning: disturbed)")).to_be_in_viewport()
        follow(page, expect, "Report")
        report = page.frame_locator("iframe").first
        expect(report.get_by_text("316× as fast as torch").first).to_be_visible()
        drawn = "image => image.decode().then(() => image.naturalWidth)"
        assert report.locator("img").first.evaluate(drawn) > 0
        page.go_back()
        follow(page, expect, "Cases")
        page.get_by_role("link", name="torch 1k/2k").click()
        expect(page.get_by_text("at the peak. Warning: disturbed.")).to_be_in_viewport()
        follow(page, expect, "the figures and the report")
        shows_the_figure(page, expect, figure)

        with Tracker(Tracking(address, "gcnbench"), pytest.fail, Path("out")) as resumed:
            resumed.begin("a")
        assert not list(figure.parent.iterdir())


@pytest.mark.slow
def test_two_uis_started_at_once_each_print_their_own_link(moved):
    rivals = [start("ui"), start("ui")]
    try:
        links = [re.search(r"http://\S+", rival.stdout.readline()) for rival in rivals]
        assert all(links) and len({urlsplit(link[0]).port for link in links}) == 2
    finally:
        for rival in rivals:
            rival.terminate()
            rival.communicate(timeout=30)


@pytest.mark.slow
def test_a_real_server_with_credentials_in_its_uri(moved, in_process, capsys):
    with mlflow_ui("--port=0") as (process, link):
        address = urlsplit(link).netloc
        uri = f"http://alice:s3cret-word@{address}"
        assert main([*SCIPY, "out=served", f"tracking.uri={uri}", "tracking.experiment=far"]) == 0
        client, (run,) = mlflow_runs(f"http://{address}", "far")
        (parent,) = sweep_runs(f"http://{address}", "far").values()
        assert run.info.status == "FINISHED" and client.list_artifacts(parent.info.run_id)
        assert "s3cret" not in repr(run.data) + repr(parent.data)
        servers = psutil.Process(process.pid).children(recursive=True)
        sockets = [c for one in servers for c in one.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
        process.kill()
        wait_for(lambda: not alive(servers), 10)
    with pytest.raises(OSError):
        urllib.request.urlopen(f"http://{address}/health")
    assert main([*SCIPY, "out=served", f"tracking.uri={uri}"]) == 0
    assert main(["sync", "served"]) == 2
    out, err = capsys.readouterr()
    assert err.count("Cannot log") == 1 and "credentials are never stored" in err
    assert "s3cret" not in out + err
    assert not [file for file in Path("served").iterdir() if b"s3cret" in file.read_bytes()]
