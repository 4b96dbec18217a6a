"""The errors that are a message for the user, not a fault in the program."""


class UsageError(ValueError):
    """A wrong call or unreadable input. The message names the cause and the remedy."""


class Unsupported(Exception):
    """Raised by an engine that cannot run a case. The message is the reason."""


class CorruptGraph(Exception):
    """A cached graph is missing or damaged, and has to be made again."""


def one_line(error: BaseException | str, limit: int = 400) -> str:
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    text = " ".join(text.split()).removesuffix(":")
    return text if len(text) <= limit else text[: limit - 1] + "…"


_OUT_OF_MEMORY = (
    "MemoryError",
    "std::bad_alloc",
    "DefaultCPUAllocator: can't allocate memory",
    "DefaultCPUAllocator: not enough memory",
    "Cannot allocate memory",
    "array is too big",
    "CUDA out of memory",
    "CUDA error: out of memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "SPARSE_STATUS_ALLOC_FAILED",
    "MPS backend out of memory",
    "Invalid buffer size",
    "Memory allocation still failed",  # OpenBLAS
    "libgomp: Out of memory",
)


def means_out_of_memory(text: str) -> bool:
    """Whether an error's text, or the last words of a process, say that an allocation failed."""
    return any(sign in text for sign in _OUT_OF_MEMORY)
