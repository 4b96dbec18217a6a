"""What the plan of a sweep says."""

import pytest

from gcnbench.cli.main import main


@pytest.mark.parametrize(
    ("overrides", "line"),
    [
        ("precision=float32,bfloat16", "precision: float32, bfloat16"),
        ("precision=bfloat16", "precision: bfloat16"),
        ("mode=train,inference", "mode: train, inference"),
        ("model.bias=false,true", "model.bias: False, True"),
        ("engine=torch engine.compile=false,true", "engine.compile: False, True"),
        ("engine=fused,torch engine.compile=true", "engine.compile: True"),  # fused has no such key
    ],
)
def test_the_plan_lists_the_values_that_are_defaults_too(overrides, line, capsys):
    assert main([*overrides.split(), "--plan"]) == 0
    assert f"  {line}" in capsys.readouterr().out.splitlines()
