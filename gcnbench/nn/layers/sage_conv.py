"""`gcnbench.nn.SAGEConv`."""

from typing import Any

from torch import Tensor
from torch.nn.functional import normalize as unit_rows

from gcnbench.nn.layers import functional, plain
from gcnbench.nn.layers.base import Conv, can_bypass, linear
from gcnbench.nn.layers.edges import as_edges


class SAGEConv(Conv):
    """mean(neighbours) W_l + b + X W_r (Hamilton et al. 2017), with PyG's arguments."""

    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, aggr: Any = "mean",
        normalize: bool = False, root_weight: bool = True, project: bool = False,
        bias: bool = True, **kwargs: Any,
    ) -> None:  # fmt: skip
        sent, own = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        if aggr == "lstm":
            widths = {"in_channels": sent, "out_channels": sent}
            kwargs["aggr_kwargs"] = widths | (kwargs.get("aggr_kwargs") or {})
        super().__init__(aggr, **kwargs)
        if project and sent <= 0:
            raise ValueError("SAGEConv with project=True needs its in_channels")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.normalize, self.root_weight, self.project = normalize, root_weight, project
        if project:
            self.lin = linear(sent, sent, True)
        several = not self.reduction and hasattr(self.aggr_module, "get_out_channels")
        gathered = self.aggr_module.get_out_channels(sent) if several else sent
        self.lin_l = linear(gathered, out_channels, bias)
        if root_weight:
            self.lin_r = linear(own, out_channels, False)

    def lacks_kernels(self) -> str | None:
        return "project=True" if self.project else super().lacks_kernels()

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        senders, own = (x, x) if isinstance(x, Tensor) else x
        edges = as_edges(edge_index, self.flow, size)
        if self.flow != "source_to_target" and senders is not own:
            raise NotImplementedError("a pair of features needs flow='source_to_target'")
        product = self.multiplies(edges)
        nodes = edges.receivers(senders, None if product else own)
        weights = edges.values if product and edges.form == "torch" else None
        if senders is own and nodes == own.shape[-2] and self._fits_kernels(own):
            root = self.lin_r.weight if self.root_weight else None
            graph = edges.ends, weights, self.reduction or ""
            out = functional.convolve(own, self.lin_l.weight, root, self.lin_l.bias, *graph)
        else:
            sent = self.lin(senders).relu() if self.project else senders
            out = self.aggregate(plain.messages_of(sent, edges.ends, weights), edges.ends[1], nodes)
            out = self.lin_l(out)
            if self.root_weight and own is not None:
                out = out + self.lin_r(own)
        return unit_rows(out, dim=-1) if self.normalize else out

    def _fits_kernels(self, x: Tensor) -> bool:
        if not (self.on_kernels() and can_bypass(self.lin_l, x, bias=True)):
            return False
        return not self.root_weight or can_bypass(self.lin_r, x)
