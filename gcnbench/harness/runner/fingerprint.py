"""Hashes of the user's own files, so that a changed graph is read again and changed code rerun.

No code is imported here: an engine, generator or model and the modules that it imports are found
as a child would find them, and read as text.
"""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import machinery
from importlib.machinery import ModuleSpec
from pathlib import Path

from gcnbench.base.errors import UsageError
from gcnbench.graphs.folders import folder_files
from gcnbench.harness.case import Case
from gcnbench.results.identity import digest
from gcnbench.training.own_model import source_of
from gcnbench.training.settings import ModelSpec

_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
)


def path_hash(path: Path, key: str = "graph.path") -> str:
    """Of a file or a folder."""
    try:
        if not path.is_dir():
            if path.exists() and not path.is_file():
                raise UsageError(f"{key}={path} is a pipe or a device; save it to a file")
            return "".join(path.suffixes) + _file_hash(path)
        files = folder_files(path).items()
        return " ".join(f"{name}:{_file_hash(file)}" for name, file in files if file.is_file())
    except OSError as error:
        raise UsageError(f"{key}={error.filename}: {error.strerror}") from error


def _file_hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def code_hash(case: Case, folders: Sequence[str]) -> str | None:
    """Such as "graph=… engine=…". A graph that is read is known by its content instead."""
    graph, model = case.graph, case.model
    hashes = {
        "graph": target_hash(graph.target, folders) if graph.generated else None,
        "model": own_model_hash(model, folders)
        if model.own
        else target_hash(model.target, folders),
        "engine": target_hash(case.engine.target, folders),
    }
    return " ".join(f"{part}={found}" for part, found in hashes.items() if found) or None


def target_hash(target: str, folders: Sequence[str]) -> str | None:
    """None for what comes with gcnbench, and for a module that cannot be found."""
    module = target.partition(":")[0]
    package = module.partition(".")[0]
    if package == "gcnbench":
        return None
    _refuse_if_hidden(package, folders)
    return _hash_modules(module, lambda name: _specs(name, folders, package))


def own_model_hash(model: ModelSpec, folders: Sequence[str]) -> str | None:
    """None for a library's model, whose version the results record."""
    source = source_of(model)

    def find(name: str) -> Iterator[tuple[str, ModuleSpec]]:
        if source.file and name == source.module:
            if spec := importlib.util.spec_from_file_location(name, source.file):
                yield name, spec
        else:
            yield from _specs(name, [*source.folders, *folders], ahead=source.folders)

    return _hash_modules(source.module, find)


def _hash_modules(
    module: str, find: Callable[[str], Iterator[tuple[str, ModuleSpec]]]
) -> str | None:
    """Of the module, and of all that it imports in turn."""
    files: dict[str, str] = {}
    waiting = [module]
    while waiting:
        for name, spec in find(waiting.pop()):
            if name not in files and spec.has_location and spec.origin:
                with suppress(OSError):  # the child reports what cannot be read
                    source = Path(spec.origin).read_bytes()
                    files[name] = hashlib.sha256(source).hexdigest()
                    is_package = spec.submodule_search_locations is not None
                    waiting += _imports(source, name if is_package else name.rpartition(".")[0])
    return digest(files) if files else None


def _in_folders(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    """With fresh finders, since Python's own remember folders as they once were."""
    found = [machinery.FileFinder(folder, *_LOADERS).find_spec(name) for folder in folders]
    return min(filter(None, found), key=lambda spec: not spec.origin, default=None)


def _on_path(package: str) -> ModuleSpec | None:
    with suppress(ValueError):  # a module that was made without a spec, such as __main__
        return importlib.util.find_spec(package)
    return None


def _is_library(package: str, spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    installed = any({"site-packages", "dist-packages"} & {*Path(p).parts} for p in places)
    return installed or package in sys.stdlib_module_names or package == "gcnbench"


def _refuse_if_hidden(package: str, folders: Sequence[str]) -> None:
    own, other = _in_folders(package, folders), _on_path(package)
    if own and own.origin and other and other.origin and _is_library(package, other):
        raise UsageError(
            f"{own.origin} cannot be imported, since Python already has a module named "
            f"{package}; rename the file, and its name in `target`"
        )


def _specs(
    module: str, folders: Sequence[str], own: str = "", ahead: Sequence[str] = ()
) -> Iterator[tuple[str, ModuleSpec]]:
    """The module and the packages above it, unless it is part of a library other than `own`.

    The folders `ahead` are searched before Python's own, and the others after them.
    """
    name, *inner = module.split(".")
    spec = _in_folders(name, ahead)
    if not (spec and spec.origin):
        spec = _on_path(name)
    if spec and name != own and _is_library(name, spec):
        return
    if not (spec and spec.origin):  # a bare folder gives way to a file further along the path
        spec = _in_folders(name, folders) or spec
    while spec:
        yield name, spec
        if not (inner and spec.submodule_search_locations):
            return
        name = f"{name}.{inner[0]}"
        spec = _in_folders(inner.pop(0), list(spec.submodule_search_locations))


@functools.lru_cache(1024)
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    """Every name that may be a module, in functions too."""
    names = []
    with suppress(SyntaxError, ValueError):  # the child reports these, or the file is compiled
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    relative = "." * node.level + (node.module or "")
                    base = importlib.util.resolve_name(relative, package)
                    names += [f"{base}.{alias.name}" for alias in node.names]
    return tuple(names)
