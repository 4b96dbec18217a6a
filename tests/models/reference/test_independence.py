"""A fault in what the torch engines share must not be in the reference too."""

import pytest

from gcnbench.base.errors import Incorrect
from gcnbench.engines.torch_base import TorchBase
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.models.modules.building import MODULES
from tests.engines.variants import VARIANTS, variant_case
from tests.helpers import bundled

TorchEngine = bundled("engine", "torch")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_doubled_loss_is_refused(variant, monkeypatch):
    loss = TorchBase.loss
    monkeypatch.setattr(TorchBase, "loss", lambda self, logits: 2 * loss(self, logits))
    with pytest.raises(Incorrect, match="loss in step 1"):
        check_engine(TorchEngine, make_check_problem(variant_case(variant)))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_wrong_module_is_refused(variant, monkeypatch):
    problem = make_check_problem(variant_case(variant))
    module = problem.model.entry_in(MODULES, "module")
    forward = module.forward
    monkeypatch.setattr(module, "forward", lambda *arguments: 1.1 * forward(*arguments))
    with pytest.raises(Incorrect, match="in step 1"):
        check_engine(TorchEngine, problem)
