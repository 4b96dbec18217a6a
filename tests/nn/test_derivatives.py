"""Every way in which torch takes a derivative gives the same one through our operators."""

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad

from gcnbench.models.torch_parts.dense import WidenedProduct
from gcnbench.models.torch_parts.dropout import Dropout
from gcnbench.nn import SparseProduct, accelerate
from tests.nn.layer_pairs import NAMES, accelerated_copy, assert_same, awkward_graph, pair, pyg

NODES, EDGES, _ = awkward_graph(3, 7)
X, STEP = torch.randn(2, NODES, 19, generator=torch.Generator().manual_seed(0))


def dual(f):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(X, STEP))).tangent


def pullback(f):
    """With the shape that it takes. The forward pass is an ordinary one."""
    out = f(x := X.clone().requires_grad_())
    return lambda to_out: torch.autograd.grad(out, x, to_out, retain_graph=True)[0], out.shape


def dual_backward(f):
    back, shape = pullback(f)
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(back(forward_ad.make_dual(*torch.randn(2, *shape)))).tangent


def vmap_backward(f):
    back, shape = pullback(f)
    return func.vmap(back)(torch.randn(2, *shape))


WAYS = {
    "jvp": lambda f: func.jvp(f, (X,), (STEP,))[1],
    "jacfwd": lambda f: func.jacfwd(f)(X),
    "jacrev": lambda f: func.jacrev(f)(X),
    "vmap": lambda f: func.vmap(f, 1)(torch.stack([X, STEP], 1)),
    "hessian": lambda f: func.hessian(lambda x: f(x).sin().sum())(X),
    "forward_ad": dual,
    "forward_ad of a backward pass": dual_backward,
    "vmap of a backward pass": vmap_backward,
    "double backward": lambda f: torch.autograd.functional.jvp(f, X, STEP)[1],
    "batched gradients": lambda f: torch.autograd.functional.jacobian(f, X, vectorize=True),
}


def functions(name):
    """Ours and the original, as functions of x."""
    if name == "SparseProduct":
        matrix = torch.randn(5, NODES).relu()
        return SparseProduct(matrix.to_sparse()), matrix.matmul
    if name in ("LayerNorm", "BatchNorm1d"):
        norm = getattr(nn, name)(19).eval()
        nn.init.normal_(norm.weight)
        return accelerated_copy(norm), norm
    if name in NAMES:
        layers = pair(name, 19, 5, **({"heads": 3} if name == "GATConv" else {}))
    else:
        model = pyg.GCN(19, 15, 2, 5, norm="batch_norm", act="tanh").eval()
        layers = accelerated_copy(model), model
    return [lambda x, layer=layer: layer(x, EDGES) for layer in layers]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", [*NAMES, "LayerNorm", "BatchNorm1d", "GCN", "SparseProduct"])
def test_it_is_that_of_the_original(name, way):
    torch.manual_seed(0)
    if (name, way) == ("SparseProduct", "batched gradients"):
        with pytest.raises(RuntimeError, match="Batching rule"):
            WAYS[way](functions(name)[0])
        return
    found = []
    for f in functions(name):
        torch.manual_seed(1)
        found.append({way: WAYS[way](f).detach()})
    assert found[1][way].any()
    assert_same(*found)


def test_the_tangent_of_dropout_has_its_mask():
    out, tangent = func.jvp(accelerate(nn.Dropout(0.5)), (X,), (STEP,))
    assert 0.3 < (out == 0).float().mean() < 0.7
    torch.testing.assert_close(tangent, 2 * STEP * (out != 0))


def test_the_engines_functions_refuse_a_second_derivative():
    x, dropout = X.clone().requires_grad_(), Dropout(0.5)
    dropout.in_place = True
    for out in dropout.after(nn.ELU(), x * 1), WidenedProduct.apply(x.bfloat16(), STEP.T):
        with pytest.raises(NotImplementedError, match="create_graph"):
            torch.autograd.grad(out.sum(), x, create_graph=True)
