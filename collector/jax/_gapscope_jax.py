"""Puts the JAX probe's hooks in place. Nearly all that they rely on is private to JAX, so each is
a feature that fails alone."""

import functools
import gc
import operator
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from enum import IntEnum
from types import ModuleType
from typing import Any

import _gapscope_host as host
import _gapscope_jax_arguments as arguments
import _gapscope_jax_compiles as compiles
import _gapscope_jax_kernels as kernels
import _gapscope_jax_memory as memory
import _gapscope_jax_native as native
import _gapscope_jax_programs as programs
import _gapscope_jax_settings as settings
import _gapscope_spool as spool

_MOST_NAMES = 8192


class _ValueKind(IntEnum):
    """As in leaves.h."""

    OTHER, ARRAY, ABSTRACT_ARRAY, HOST_ARRAY, TUPLE, LIST, DICT, WRAPPER, NODE, PLAIN = range(10)


_CONTAINERS: dict[type, _ValueKind] = {
    tuple: _ValueKind.TUPLE,
    list: _ValueKind.LIST,
    dict: _ValueKind.DICT,
    OrderedDict: _ValueKind.DICT,
    defaultdict: _ValueKind.DICT,
}


def _private(name: str) -> Any:
    return sys.modules[f"jax._src.{name}"]


def _classify(value_type: type) -> int:
    for base, kind in (
        (_private("array").ArrayImpl, _ValueKind.ARRAY),
        (_private("core").Tracer, _ValueKind.ABSTRACT_ARRAY),
        (_private("basearray").Array, _ValueKind.ABSTRACT_ARRAY),
        (sys.modules["numpy"].ndarray, _ValueKind.HOST_ARRAY),
    ):
        if issubclass(value_type, base):
            return kind
    if value_type in (bool, int, float, str):
        return _ValueKind.PLAIN
    if value_type in _CONTAINERS:
        return _CONTAINERS[value_type]
    trees = _private("tree_util")
    # Newer releases keep no such table, and tell only what is a node, as every named tuple is.
    registered = getattr(trees, "_registry", None)
    if registered is not None and value_type in registered:
        return _ValueKind.NODE
    if issubclass(value_type, tuple) and hasattr(value_type, "_fields"):
        return _ValueKind.TUPLE
    if registered is None and trees.default_registry.is_node(value_type):
        return _ValueKind.NODE
    # Some releases wrap a NumPy argument to give it a type.
    return _ValueKind.WRAPPER if value_type.__name__ == "TypedNdArray" else _ValueKind.OTHER


# Whether each name was last seen on a function that the program or a library had jitted.
_compiled_names: dict[str, bool] = {}
_knows_device = False


def _look_at_device() -> None:
    global _knows_device
    if _knows_device or not _private("xla_bridge")._backends:
        return
    if programs.runs_on_cpu_alone():
        native.watch_executor()
    _knows_device = True


def _describe(
    jitted: Any, is_first: bool
) -> tuple[str, bool, bool, bool, int, bool, int, int, int]:
    """A function's name, whether it is more than a primitive, whether the program itself calls
    it, and its programs' length and footprints."""
    _look_at_device()
    if is_first:
        programs.add_existing()
        settings.add_existing()
    state = jitted.__getstate__()
    name = programs.plain_name(state["function_name"])
    if hasattr(jitted, "__wrapped__"):
        if len(_compiled_names) > _MOST_NAMES:
            _compiled_names.clear()
        _compiled_names[name] = not str(getattr(state.get("fun"), "__module__", "")).startswith(
            "jax."
        )
    # Under an eager grad or vmap, JAX calls a stand-in of the same name. A program that was
    # compiled ahead of time has no function at all.
    is_compiled = state.get("fun") is None or _compiled_names.get(name, False)
    is_called = is_compiled and (state.get("fun") is None or hasattr(jitted, "__wrapped__"))
    return (name, is_compiled, is_called, *programs.length_of(name), *programs.footprints_of(name))


class _Hook(functools.partial[Any]):
    """Adds no Python frame, which would show in tracebacks and in the HLO's source lines."""

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]


def _hook(forward: Callable[..., Any], name: str, function: Callable[..., Any]) -> _Hook:
    hook = _Hook(forward, name, function)
    functools.update_wrapper(hook, function)
    return hook


def _watch_dispatches() -> None:
    jitted = _private("api").jit(lambda: None)
    _describe(jitted, is_first=False)
    _classify(int)
    native.ask_python_with(_classify, _describe)
    native.watch_dispatches(jitted)
    # Attached as JAX is being imported, and before any function has been jitted?
    kind = type(jitted)
    if "jax.numpy" not in sys.modules and operator.countOf(map(type, gc.get_objects()), kind) == 1:
        native.allow_direct_calls(_private("api").jit(lambda: None))


def _watch_reads() -> None:
    array = _private("array").ArrayImpl
    array._value = property(functools.partial(native.wait, "", array._value.fget))
    native.watch_buffers(array)


def _watch_waits() -> None:
    array, client = _private("array").ArrayImpl, _private("api").xc
    name = "block_until_ready"
    array.block_until_ready = spool.as_method(_hook(native.wait, name, array.block_until_ready))
    client.batched_block_until_ready = _hook(native.wait, name, client.batched_block_until_ready)


def _watch_uploads() -> None:
    api = _private("api")
    original = api.device_put
    api.device_put = _hook(native.upload, "device_put", original)
    if getattr(sys.modules["jax"], "device_put", None) is original:
        sys.modules["jax"].device_put = api.device_put  # type: ignore[attr-defined]
    api.xc.batched_device_put = _hook(native.upload, "device_put", api.xc.batched_device_put)


def _attach(_api: ModuleType) -> None:
    sees_dispatches = sees_programs = False
    with host.feature("JAX's dispatches were not recorded, nor its kernels on the CPU"):
        _watch_dispatches()
        sees_dispatches = True
    with host.feature(memory.LOSS):  # before the waits are hooked, as its own are not to show
        memory.watch(_private("array").ArrayImpl)
    with host.feature("reads of JAX's arrays were not recorded"):
        _watch_reads()
    with host.feature("JAX's block_until_ready was not recorded"):
        _watch_waits()
    with host.feature("JAX's device_put was not recorded"):
        _watch_uploads()
    with host.feature(arguments.LOSS):
        arguments.watch(_private("pjit"))
    with host.feature(settings.LOSS):
        settings.watch(_private("config").config)
    with host.feature(compiles.LOSS):
        compiles.watch(_private("dispatch"), _private("monitoring"))
    with host.feature(programs.LOSS):
        programs.watch(_private("compiler"))
        sees_programs = True
    with host.feature(kernels.LOSS):
        kernels.watch(_private("profiler"), opens_windows=sees_dispatches and sees_programs)


host.after_import("jax._src.api", "JAX was not recorded", _attach)
