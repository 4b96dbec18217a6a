import math
from types import SimpleNamespace

import pytest

from gcnbench.base.errors import Diverged
from gcnbench.training.loop import train
from tests.helpers import case_of


def test_a_loss_that_is_not_finite_ends_the_loop_and_names_its_epoch():
    losses = iter([3, 2, 1, math.inf, 0])
    engine = SimpleNamespace(step=lambda lap: next(losses))
    with pytest.raises(Diverged, match="the loss of epoch 4 is inf"):
        list(train(engine, case_of().train))
