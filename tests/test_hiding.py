"""What is a secret, and what stays readable."""

import os
import stat
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.base.errors import one_line
from gcnbench.base.hiding import hide, hide_command, scrub
from gcnbench.results.marks import mark


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("engine.env.WANDB_API_KEY", "abc", "***"),
        ("engine.env.HF_TOKEN", 123456, "***"),
        ("engine.env.PGPASSWORD", 12, "***"),
        ("engine.env.NCCL_AUTH_TOKEN", "abc", "***"),
        ("engine.torch_env.OF_ANY_NAME", "q8Zr41xk", "***"),
        ("engine.env.ALERTS", "https://hooks.test/T01/B02/x9y8", "***"),
        ("engine.env.DB", "postgres://me:pw@host/db", "postgres://***@host/db"),
        ("model.args.db", "mysql://me:p@s/w@host:3306/db", "mysql://***@host:3306/db"),
        ("model.args.db", "host=a password='p w' port=1", "host=a password='***' port=1"),
        ("model.args.db", "Server=a;Password=pw;Port=1", "Server=a;Password=***;Port=1"),
        ("model.args.proxy", "me:pw@proxy.test:80", "***@proxy.test:80"),
        ("model.args.flags", "--fast --token abc", "--fast --token ***"),
        ("model.args.header", "Bearer abcdefgh", "Bearer ***"),
        ("model.args.hub", "hf_" + "a" * 34, "***"),
        ("model.args", {"apiKey": ["a"], "heads": 4}, {"apiKey": ["***"], "heads": 4}),
        ("model.args.credentials", {"code": "abc"}, {"code": "***"}),
        ("graph.url", "https://host/data?x=abc&sig=d%2Fe", "https://host/data?x=***&sig=***"),
        ("graph.url", "https://abc@host/data", "https://***@host/data"),
    ],
)
def test_a_secret_is_hidden_once(key, value, shown):
    assert hide(key, value) == shown
    marked = hide(key, value, mark)
    assert marked not in (value, shown) and hide(key, marked, mark) == marked


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("engine.env.OMP_NUM_THREADS", 48),
        ("engine.env.KMP_AFFINITY", "granularity=fine,compact,1,0"),
        ("engine.env.PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True,max_split_size_mb:64"),
        ("engine.env.MALLOC_TRIM_THRESHOLD_", 2**40),
        ("engine.env.LD_PRELOAD", "libjemalloc.so.2"),
        ("engine.env.TOKENIZERS_PARALLELISM", False),
        ("engine.env.HF_TOKEN_PATH", "/home/me/token"),
        ("engine.env.SIDE", "before"),
        ("engine.install", "pip install git+https://host/me/lib@v1"),
        ("model.args", {"key_dim": 6400, "pad_token": 0, "key": "feat", "max_tokens": 4096}),
        ("tracking.uri", "sqlite:///a@b/mlflow.db?timeout=5"),
    ],
)
def test_a_setting_stays_readable(key, value):
    assert hide(key, value) == value


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("+engine.env.API_KEY=abc,def seed=1,2", "'+engine.env.API_KEY=***' seed=1,2"),
        ("model.args.db=a://me:p,w@host", "'model.args.db=a://***@host'"),
        ("'model.args={password:abc,heads:4}'", "'model.args={password:***,heads:4}'"),
        ("'name=${oc.env:TOKEN,abc}'", "'name=${oc.env:TOKEN,***}'"),
        ("'engine.env.TOKEN=${oc.env:TOKEN}' engine.env.SIDE=before,after", None),
        ("'engine.env.LEVEL=range(1,9)' 'name=a, b' \"out='x'\"", None),
    ],
)
def test_a_command(typed, shown):
    assert hide_command(f"gcnbench {typed}") == f"gcnbench {shown or typed}"


def test_what_was_hidden_is_found_in_messages_before_they_are_cut(monkeypatch):
    monkeypatch.setenv("INHERITED_TOKEN", "from-the-shell")
    hide("engine.env", {"DB": "a://me:p%40ssword@host?raw=true", "MY_KEY": "k3y"})
    text = "p@ssword, k3y and from-the-shell, but true and k3yboard"
    assert scrub(text) == str(UsageError(text)) == "***, *** and ***, but true and k3yboard"
    assert one_line("a long p@ssword", 13) == "a long ***"


def test_a_mark_cannot_be_worked_out_without_the_users_key(monkeypatch):
    first = mark("pw")
    assert mark("pw") == first != mark("px")
    assert stat.S_IMODE(os.stat("state/gcnbench/key").st_mode) == 0o600
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("another user").resolve()))
    assert mark("pw") != first


def test_without_a_home_folder_the_key_is_kept_among_temporary_files(tmp_path, monkeypatch):
    Path("a file").touch()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    marks = set()
    for name in "first", "second":
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a file" / name))
        marks.add(mark("pw"))
    assert len(marks) == 1
