"""Waiting for a CUDA device, and limiting and measuring its memory."""

import gc

import torch


class CudaDevice:
    """Starts measuring when it is made."""

    def __init__(self, name: str, limit: int | None) -> None:
        self.index = torch.device(name).index or 0
        torch.cuda.set_device(self.index)
        self.name = torch.cuda.get_device_name(self.index)
        # What the check left behind is not charged to the case. cuBLAS keeps tens of MiB for
        # every stream that it has seen, and takes again what it needs.
        gc.collect()
        self.wait()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(self.index)
        available = free + torch.cuda.memory_reserved(self.index)
        self.limit = min(limit or available, available)
        torch.cuda.set_per_process_memory_fraction(min(1.0, self.limit / total), self.index)
        torch.cuda.reset_peak_memory_stats(self.index)

    def wait(self) -> None:
        torch.cuda.synchronize(self.index)

    def peaks(self) -> dict[str, int]:
        return {
            "peak_gpu_bytes": torch.cuda.max_memory_allocated(self.index),
            "reserved_gpu_bytes": torch.cuda.max_memory_reserved(self.index),
        }


def device_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
