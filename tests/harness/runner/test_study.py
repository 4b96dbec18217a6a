"""The parent's side of a study."""

from pathlib import Path

import pytest

from gcnbench.cli.main import main
from tests.harness.runner.sweeps import SHARED_CACHE
from tests.helpers import UNTRACKED

TELLS_ITS_ENVIRONMENT = """
import os
from gcnbench import UsageError

def run(_):
    raise UsageError(f"COLOUR is {os.environ.get('COLOUR')}")
"""


@pytest.mark.parametrize(("values", "seen"), [("red", "red"), ("red,blue", "None")])
def test_the_child_gets_engine_env_if_all_cases_agree_on_it(values, seen, capsys):
    Path("tell.py").write_text(TELLS_ITS_ENVIRONMENT)
    own = "--config-dir=.", "study.target=tell:run", f"engine.env.COLOUR={values}"
    assert main(["study", "spectrum", "--quick", *own, SHARED_CACHE, UNTRACKED, "out=out"]) == 2
    assert f"COLOUR is {seen}" in capsys.readouterr().err
