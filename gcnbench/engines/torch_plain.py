"""`engine=torch`: the sparse GCN that a researcher would write first."""

from gcnbench.engines.torch_family import TorchFamily


class TorchEngine(TorchFamily):
    """`torch.sparse.mm` on an int64 CSR matrix, with autograd's own gradients and plain Adam."""
