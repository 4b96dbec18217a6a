import numpy as np
import pytest

from gcnbench.graphs.uniform import random_graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.training.inputs import make_model
from tests.engines.variants import FEW_SAMPLES, variant_case


@pytest.mark.parametrize("name", FEW_SAMPLES)
def test_a_sample_is_smaller_and_right_on_average(name):
    model = make_model(variant_case(name, FEW_SAMPLES[name]).model)
    matrix = propagation_matrix(random_graph(100, 400, 0), model.propagation)
    sample, nodes, rng = model.sampler(matrix), np.arange(30), np.random.default_rng(0)
    samples = [sample(nodes, rng) for _ in range(1500)]
    most = 2 * len(nodes) if name == "sage_sampled" else 40
    assert max(len(set(own.indices)) for own in samples) <= most
    mean = sum(own.toarray() for own in samples) / len(samples)
    np.testing.assert_allclose(mean, matrix[nodes].toarray(), atol=0.06)
    np.testing.assert_allclose(mean.sum(1), matrix[nodes].sum(1), atol=0.06)
