"""Which module each model has."""

from collections.abc import Callable, Mapping

from torch import Tensor

from gcnbench.models.chebyshev import Chebyshev
from gcnbench.models.embedder import Embedder
from gcnbench.models.fastgcn import FastGCN
from gcnbench.models.first_order import FirstOrder
from gcnbench.models.first_order_term import FirstOrderTerm
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.gin import GIN
from gcnbench.models.mlp import MLP
from gcnbench.models.model import Model
from gcnbench.models.modules import (
    chebyshev,
    embedder,
    gat,
    gcn,
    gin,
    mlp,
    sage,
    sgc,
    single_parameter,
)
from gcnbench.models.modules.network import Network
from gcnbench.models.sgc import SGC
from gcnbench.models.single_parameter import SingleParameter

MODULES: dict[type, Callable[..., Network]] = {
    Chebyshev: chebyshev.Chebyshev,
    Embedder: embedder.Embedder,
    FastGCN: gcn.PlainGCN,
    FirstOrder: sage.Sage,
    FirstOrderTerm: gcn.PlainGCN,
    GAT: gat.GAT,
    GCN: gcn.GCN,
    GIN: gin.GIN,
    MLP: mlp.MLP,
    SGC: sgc.SGC,
    SingleParameter: single_parameter.SingleParameter,
}


def build_network(model: Model, weights: Mapping[str, Tensor], dropout: float) -> Network:
    """The model's module with its options, from the weights by their names."""
    own = [weight for name, weight in weights.items() if name.startswith("weight_")]
    module = model.entry_in(MODULES, "torch module, so only engine=fused trains it")
    network = module(model, own, dropout)
    network.add_options(model, dict(list(weights.items())[len(own) :]), dropout)
    return network
