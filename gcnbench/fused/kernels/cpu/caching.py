"""Numba's cache on disk, made safe to share between machines, and never a reason to fail."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.registry import cpu_target

from gcnbench.base.folders import cache_folder

# NUMBA_CACHE_DIR, the package's __pycache__, and the user's cache. Their names vary by release.
_PROVIDED, _IN_TREE, _AT_HOME = caching.CacheImpl._locator_classes[:3]
_DAMAGED = EOFError, pickle.UnpicklingError


class _AtHomeOrTemporary(_AT_HOME):  # type: ignore[misc, valid-type]
    def get_cache_path(self) -> str:
        return str(cache_folder(Path(super().get_cache_path())))


@functools.cache
def _target() -> str:
    target = numba.__version__, cpu_target.target_context.codegen().magic_tuple()
    return hashlib.sha256(repr(target).encode()).hexdigest()[:8]


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = _PROVIDED, _IN_TREE, _AtHomeOrTemporary

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        # Numba numbers a function's files without a lock. Two machines that compiled at once
        # could take the same number, and one would then run the other's instructions.
        return super().get_filename_base(f"{fullname}.{_target()}", abiflags)


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, *_DAMAGED):  # another user's file, or one cut short
            return super().load_overload(signature, context)
        self.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, *_DAMAGED):  # such as a full disk
            super().save_overload(signature, compiled)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


def cache_of(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except (RuntimeError, OSError):  # nothing can be written, so each process compiles for itself
        return caching.NullCache()
