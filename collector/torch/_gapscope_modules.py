"""Names each module as "Model.path (Class)", with the path that `named_modules()` gives it.

It reads only the modules' dictionaries, and so runs none of the program's code.
"""

import sys
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import _gapscope_host as host
import _gapscope_passes as native

_NO_MODULES = "modules were not recorded, so phases and the time by module are incomplete"
_NO_BACKWARD = "backward passes were not recorded, so their phase is an estimate"
# A model that is wrapped anew in every step must not be walked in every step.
_MOST_RENAMINGS = 3
_MOST_OF_A_CLASS = 16
# Beyond this much time, walking models may take a hundredth of the run.
_FREE_NS = 50_000_000
# Where torch.compile and data parallelism keep the model that they wrap.
_WRAPPED = ("_orig_mod", "module")


class _Named(NamedTuple):
    module: weakref.ref[Any]
    name: str
    renamings: int


_names: dict[int, _Named] = {}
_sweep_at = 1024
_started_ns = host.now_ns()
_spent_ns = 0
_owners: list[weakref.ref[Any]] = []
_models: dict[str, weakref.ref[Any]] = {}


def _known(module: Any) -> _Named | None:
    named = _names.get(id(module))
    return named if named is not None and named.module() is module else None


def _is_replica(module: Any) -> bool:
    """DataParallel copies the model in every step."""
    return vars(module).get("_is_replica") is True


def _children(module: Any) -> dict[str, Any]:
    children = vars(module).get("_modules")
    if not isinstance(children, dict):  # as in TorchScript
        return {}
    return {name: child for name, child in list(children.items()) if child is not None}


def _walk(module: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    named = _known(module)
    if id(module) in seen or (named is not None and named.renamings >= _MOST_RENAMINGS):
        return
    seen.add(id(module))
    yield path, module
    for name, child in _children(module).items():
        yield from _walk(child, f"{path}.{name}", seen)


def _model_name(model: Any) -> str:
    """Its class, with a number if another model of that class is alive."""
    inner = model
    while len(children := _children(inner)) == 1 and next(iter(children)) in _WRAPPED:
        inner = next(iter(children.values()))
    name = kind = type(inner).__name__.replace(".", "_")
    own = {id(each) for _, each in _walk(model, "", set())}
    for number in range(2, _MOST_OF_A_CLASS + 1) if len(own) > 1 else ():
        other = _models[name]() if name in _models else None
        if other is None or id(other) in own:
            break
        name = f"{kind} #{number}"
    _models[name] = weakref.ref(model)
    return name


def _name_model(model: Any) -> None:
    for path, module in list(_walk(model, _model_name(model), set())):
        named = _known(module)
        renamings = 0 if named is None else named.renamings + 1
        _names[id(module)] = _Named(
            weakref.ref(module), f"{path} ({type(module).__name__})", renamings
        )


def _name_new_owners() -> None:
    owners = {id(owner): owner for each in _owners if (owner := each()) is not None}
    _owners.clear()
    owners = {identity: owner for identity, owner in owners.items() if not _is_replica(owner)}
    inner: set[int] = set()
    for owner in owners.values():
        for child in _children(owner).values():
            for _ in _walk(child, "", inner):
                pass
    for identity, owner in owners.items():
        named = _known(owner)
        if identity not in inner and (named is None or "." not in named.name):
            _name_model(owner)


def _forget_the_dead() -> None:
    global _sweep_at
    for identity, named in list(_names.items()):
        if named.module() is None:
            _names.pop(identity, None)
    _sweep_at = 2 * len(_names) + 1024


def _name_of(module: Any, is_outermost: bool) -> str | None:
    global _spent_ns
    if _is_replica(module):
        return None
    start_ns = host.now_ns()
    if is_outermost and _spent_ns < _FREE_NS + (start_ns - _started_ns) // 100:
        _name_new_owners()
        if _known(module) is None:
            _name_model(module)
        _spent_ns += host.now_ns() - start_ns
    elif is_outermost and _known(module) is None:
        kind = type(module).__name__.replace(".", "_")
        return f"{kind} ({kind})"
    if len(_names) > _sweep_at:
        _forget_the_dead()
    named = _known(module)
    return None if named is None else named.name


def with_paths() -> Iterator[tuple[str, Any]]:
    """The live modules of the models seen so far, each with its "Model.path"."""
    for each in list(_names.values()):
        if (module := each.module()) is not None:
            yield each.name.rpartition(" (")[0], module


def _watch_modules(module: ModuleType) -> None:
    torch = sys.modules["torch"]
    members = vars(module.Module)
    native.watch_modules(
        module.Module,
        torch.Tensor,
        members["__call__"],
        members["__setattr__"],
        host.guarded(_NO_MODULES, _name_of),
        _owners,
        torch._C._dynamo.eval_frame.set_eval_frame,
        torch._C.DisableTorchFunction,
    )


def _watch_backward(variable: ModuleType) -> None:
    native.watch_backward(variable.Variable._execution_engine.run_backward)


host.after_import("torch.nn.modules.module", _NO_MODULES, _watch_modules)
host.after_import("torch.autograd.variable", _NO_BACKWARD, _watch_backward)
