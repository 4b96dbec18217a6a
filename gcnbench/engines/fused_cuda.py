"""`engine=fused device=cuda`: the project's own Triton kernels."""

from torch import Tensor

from gcnbench.base.errors import Unsupported
from gcnbench.engines.fused import FusedEngine
from gcnbench.engines.torch_tuned_cuda import Replayed, TunedCudaEngine, select_device
from gcnbench.fused.cuda.two_layer import TwoLayerNetwork
from gcnbench.fused.kernels.gpu.product import sparse_product
from gcnbench.fused.kernels.gpu.replay import Replay
from gcnbench.fused.kernels.gpu.tiles import INTERPRETED
from gcnbench.models.torch_parts.sparse import in_float32, with_values
from gcnbench.training.problem import Problem


class FusedCudaEngine(FusedEngine):
    triton = True

    def __init__(self, problem: Problem) -> None:
        if problem.device == "cpu" and not INTERPRETED:
            raise Unsupported("the Triton kernels run on the CPU only with TRITON_INTERPRET=1")
        if problem.device != "cpu" and INTERPRETED:
            raise Unsupported("TRITON_INTERPRET=1 would run the kernels on the CPU; unset it")
        super().__init__(problem)

    @property
    def implementation(self) -> str:
        return self.name + self.network.launch

    @property
    def notice(self) -> str | None:
        return self.network.notice


class TritonTwoLayer(Replayed, TwoLayerNetwork):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, select_device(problem.device))
        self.replay = Replay() if self.device.type == "cuda" else None


def on_torch(problem: Problem) -> TunedCudaEngine:
    return TunedCudaEngine(problem, triton_product)


def triton_product(matrix: Tensor, x: Tensor) -> Tensor:
    widened = with_values(matrix, matrix.values().float()) if x.element_size() < 4 else matrix
    return in_float32(sparse_product, widened, x, matrix.shape[0])
