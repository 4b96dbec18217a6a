import tempfile
from pathlib import Path

import platformdirs
import pytest

from gcnbench.base.folders import cache_folder, users_folder
from gcnbench.harness.process.child import Child
from tests.harness.runner.sweeps import linux


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))


def test_a_folder_that_can_be_made_is_taken_and_not_yet_made(tmp_path):
    assert cache_folder(tmp_path / "a/b") == tmp_path / "a/b"
    assert not Path("a").exists()


def test_a_home_that_is_unknown_or_no_folder_gives_a_temporary_one(tmp_path):
    Path("home").touch()
    for home in Path("~"), tmp_path / "home":
        found = cache_folder(home / ".cache/graphs")
        assert (found.parents[1], found.name) == (tmp_path / "tmp", "graphs")


@linux
def test_a_user_whom_the_system_does_not_know_has_a_folder(tmp_path, monkeypatch):
    assert users_folder(platformdirs.user_cache_path) == tmp_path / "cache/gcnbench"
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    private = users_folder(platformdirs.user_cache_path).parent
    assert private.parent == tmp_path / "tmp"
    Path("asked.py").write_text("import os\ndef home(channel): channel.send(**os.environ)")
    with Child("asked:home", env={"PYTHONPATH": str(tmp_path)}) as child:
        assert child.receive(60)["HOME"] == str(private)


@linux
def test_a_link_in_its_place_is_refused(tmp_path):
    private = cache_folder(Path("~/graphs")).parent
    private.rmdir()
    private.symlink_to(tmp_path)
    with pytest.raises(PermissionError, match="set TMPDIR"):
        cache_folder(Path("~/graphs"))
