"""Import and build the user's own `torch.nn.Module`."""

import importlib
import importlib.util
import inspect
import random
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnbench.base.errors import UsageError
from gcnbench.models.operations import Parameter
from gcnbench.training.own_model import OwnModel, Source, source_of
from gcnbench.training.problem import Problem
from gcnbench.training.settings import ModelSpec

RING_NODES = 32  # of the graph that shows lazy layers their shapes
_KEYS = {"hidden_channels": "hidden", "num_layers": "layers", "dropout": "dropout"}
_NAMED = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY


def initial_state(model: OwnModel, seed: int) -> tuple[list[Parameter], list[np.ndarray]]:
    """The `state_dict` that every engine starts from. Its layers are the first, and the rest."""
    module = _construct(model, seed)
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        ring = torch.arange(RING_NODES)
        edges = torch.stack([ring, ring.roll(1)])
        with torch.no_grad():
            module.eval()(
                torch.rand(RING_NODES, model.inputs), torch.cat([edges, edges.flip(0)], 1)
            )
    first = {id(parameter) for parameter in _first_layer(module).parameters()}
    layers = {name: int(id(own) not in first) for name, own in trained(module).items()}
    if not layers:
        raise UsageError(f"model={model.spec.name} has no parameters to train")
    state = state_arrays(module)
    parameters = [Parameter(own.shape, layers.get(name), name=name) for name, own in state.items()]
    return parameters, list(state.values())


def build_module(problem: Problem) -> nn.Module:
    """With the problem's weights, and not yet called: a layer may cache the first graph it sees."""
    assert isinstance(problem.model, OwnModel)
    module = _construct(problem.model, problem.seed)
    load_arrays(module, dict(zip(problem.names, problem.weights, strict=True)))
    return module.to(problem.device).train()


def trained(module: nn.Module) -> dict[str, Tensor]:
    """A lazy layer that is never called has no weights."""
    named = module.named_parameters()
    return {name: own for name, own in named if own.requires_grad and not nn.parameter.is_lazy(own)}


def state_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    """The dense tensors of its `state_dict`. On the CPU they share its memory."""
    return {
        name: value.numpy(force=True)
        for name, value in module.state_dict(keep_vars=True).items()
        if isinstance(value, Tensor) and not nn.parameter.is_lazy(value)
        if value.layout == torch.strided
    }


def load_arrays(module: nn.Module, state: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.from_numpy(own) for name, own in state.items()}, False)


def keys_without_effect(model: OwnModel) -> list[str]:
    """Those that were set, but that the module is not given."""
    given = _offered_and_accepted(model, _factory(model.spec)).keys() - model.spec.options.keys()
    return [
        f"model.{key}"
        for argument, key in _KEYS.items()
        if argument not in given and getattr(model.spec, key) != getattr(ModelSpec, key)
    ]


def _construct(model: OwnModel, seed: int) -> nn.Module:
    factory, spec = _factory(model.spec), model.spec
    arguments = _offered_and_accepted(model, factory) | spec.options
    _require_arguments(spec, factory, arguments)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)
    if not isinstance(module := factory(**arguments), nn.Module):
        found = type(module).__name__
        raise UsageError(f"model={spec.name} gives a {found}; it has to give a torch.nn.Module")
    return module


def _accepts(factory: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(factory).parameters
    named = name in parameters and parameters[name].kind in _NAMED
    # A module without an `__init__` of its own shows `**kwargs`, but refuses every one.
    takes_any = any(own.kind is own.VAR_KEYWORD for own in parameters.values())
    return named or (
        takes_any and inspect.getattr_static(factory, "__init__") is not nn.Module.__init__
    )


def _offered_and_accepted(model: OwnModel, factory: Callable[..., Any]) -> dict[str, Any]:
    return {name: value for name, value in model.offered().items() if _accepts(factory, name)}


def _require_arguments(spec: ModelSpec, factory: Callable[..., Any], given: dict[str, Any]) -> None:
    named = [own for own in inspect.signature(factory).parameters.values() if own.kind in _NAMED]
    if unknown := [name for name in given if not _accepts(factory, name)]:
        taken = ", ".join(own.name for own in named) or "none"
        raise UsageError(
            f"model.args.{unknown[0]}: model={spec.name} has no such argument; it takes {taken}"
        )
    if missing := [own.name for own in named if own.default is own.empty and own.name not in given]:
        remedy = " ".join(f"model.args.{name}=VALUE" for name in missing)
        raise UsageError(
            f"model={spec.name} needs {' and '.join(missing)}; give {remedy}. Arguments named "
            "in_channels, hidden_channels, out_channels, num_layers and dropout are filled in"
        )


def _factory(spec: ModelSpec) -> Callable[..., Any]:
    source = source_of(spec)
    try:
        module = _import(source)
    except SystemExit as error:
        raise UsageError(
            f"model={spec.name}: the file exits when it is imported; put its script under "
            '`if __name__ == "__main__":`'
        ) from error
    found: Any = getattr(module, source.name, None)
    if isinstance(found, nn.Module) or (found is not None and not callable(found)):
        raise UsageError(
            f"model={spec.name} is a {type(found).__name__}; name a class, or a function that "
            "returns a torch.nn.Module"
        )
    if found is None:
        classes = [
            name
            for name, own in vars(module).items()
            if isinstance(own, type) and issubclass(own, nn.Module)
            if own.__module__.startswith(module.__name__)
        ]
        place, others = spec.name.rpartition(":")[0], ", ".join(sorted(classes))
        raise UsageError(
            f"model={spec.name}: {place} has no {source.name}" + f"; it has {others}" * bool(others)
        )
    return found


def _import(source: Source) -> ModuleType:
    if sys.path[: len(source.folders)] != source.folders:
        sys.path[:0] = source.folders
    if source.file is None:
        return importlib.import_module(source.module)
    name = source.module
    while (known := sys.modules.get(name)) and getattr(known, "__file__", "") != str(source.file):
        name += "_"  # such as random.py, which must not replace Python's
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, source.file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _first_layer(module: nn.Module) -> nn.Module:
    """Its first submodule that has parameters; or if that is a container, the first one in it."""
    first = next((own for own in module.children() if trained(own)), module)
    is_container = isinstance(first, nn.ModuleList | nn.ModuleDict | nn.Sequential)
    return _first_layer(first) if is_container and first is not module else first
