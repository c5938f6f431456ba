"""Passes each compiled program's HLO on, and keeps what it says about the program's length."""

import functools
import math
import re
import sys
from types import ModuleType
from typing import Any, NamedTuple

import _gapscope_host as host
import _gapscope_jax_footprints as footprints
import _gapscope_jax_native as native

LOSS = "JAX's compiled programs cannot be read, so there are no single kernels and no kernel lines"

_TOO_MANY_KERNELS = 1 << 30
_HEAVY_NS = 100_000
_MOST_NAMES = 8192
# Rough rates of one core. They only weigh programs against each other until one is measured.
_OPERATIONS_PER_NS = 50
_BYTES_PER_NS = 10
_GUESSED_TRIP_COUNT = 20

# In a serialized HloModuleProto: an opcode is field 2 of its instruction.
_KERNEL = re.compile(
    rb"\x12(?:\x06fusion|\x03dot|\x04copy|\x0bcustom-call|\x0bconvolution|\x04sort|\x04call)\x1a"
)
_LOOP = b"\x12\x05while\x1a"
_LIBRARY_CALL = b"\x12\x0bcustom-call\x1a"  # whose cost XLA does not know
_BACKWARD = b"transpose(jvp("  # in the names of the operations that differentiation has made
_TRIP_COUNT = re.compile(rb'"known_trip_count":\{"n":"(\d+)"')


class Length(NamedTuple):
    is_heavy: bool
    most_kernels: int
    has_backward: bool = False


# The greatest of all programs with one name: a call does not tell which of them it will run.
_lengths: dict[str, Length] = {}
_has_pmap = False
_watches_compiles = False
_add_footprint = host.guarded(footprints.LOSS, footprints.add)


@functools.lru_cache(_MOST_NAMES)
def plain_name(name: str) -> str:
    """The function's name in "jit(f)"."""
    wrapped = re.fullmatch(r"p?jit\((.*)\)", name)
    return wrapped[1] if wrapped else name


@functools.lru_cache(_MOST_NAMES)
def _key(name: str) -> str:
    """XLA keeps only some of a name's characters."""
    return re.sub(r"[^A-Za-z0-9]", "", name)


def length_of(name: str) -> Length:
    """A program whose compile was not seen may be of any length."""
    return _lengths.get(_key(name), Length(True, _TOO_MANY_KERNELS))


def footprints_of(name: str) -> footprints.Footprints:
    return footprints.of(_key(name))


def runs_on_cpu_alone() -> bool:
    return list(sys.modules["jax._src.xla_bridge"]._backends) == ["cpu"]


def has_unseen_dispatches() -> bool:
    """Older releases run pmap past the hook for jitted functions."""
    return _has_pmap


def _pass_estimate_ns(executable: Any) -> float:
    try:
        costs = executable.cost_analysis()
        operations = max(0, costs.get("flops", 0)) + 10 * max(0, costs.get("transcendentals", 0))
        moved_bytes = max(0, costs.get("bytes accessed", 0))
        return float(operations / _OPERATIONS_PER_NS + moved_bytes / _BYTES_PER_NS)
    except Exception as error:  # not every backend has an analysis for every program
        if host.is_interruption(error):
            raise
        return _HEAVY_NS


def _add(executable: Any) -> None:
    global _has_pmap
    module = executable.hlo_modules()[0]
    hlo = module.as_serialized_hlo_module_proto()
    _has_pmap = _has_pmap or module.name.startswith("pmap")
    name = re.sub(r"^p?jit_", "", module.name)

    # As if all loops were nested, and each held every kernel.
    trip_counts = [max(1, int(count)) for count in _TRIP_COUNT.findall(hlo)]
    is_bounded = len(trip_counts) >= hlo.count(_LOOP)
    kernels = (1 + len(_KERNEL.findall(hlo))) * math.prod(trip_counts)
    passes = max(trip_counts, default=1) * (1 if is_bounded else _GUESSED_TRIP_COUNT)
    estimated_ns = 1000 + _pass_estimate_ns(executable) * passes if runs_on_cpu_alone() else 0

    before = _lengths.pop(_key(name), Length(False, 0))
    _lengths[_key(name)] = Length(
        before.is_heavy or estimated_ns >= _HEAVY_NS or not is_bounded or _LIBRARY_CALL in hlo,
        min(max(before.most_kernels, kernels), _TOO_MANY_KERNELS)
        if is_bounded
        else _TOO_MANY_KERNELS,
        before.has_backward or _BACKWARD in hlo,
    )
    if len(_lengths) > _MOST_NAMES:
        del _lengths[next(iter(_lengths))]
    _add_footprint(_key(name), executable)
    native.add_program(name, int(min(estimated_ns, 1e12)), hlo)


def add_existing() -> None:
    """Adds what was compiled before this recording began."""
    if not _watches_compiles:
        return
    with host.feature(LOSS):
        for backend in list(sys.modules["jax._src.xla_bridge"]._backends.values()):
            for executable in backend.live_executables():
                _add(executable)


def watch(compiler: ModuleType) -> None:
    global _watches_compiles
    compile_program = compiler.compile_or_get_cached
    add = host.guarded(LOSS, _add)

    @functools.wraps(compile_program)
    def compile_and_add(*arguments: Any, **keywords: Any) -> Any:
        native.before_compile()
        executable = compile_program(*arguments, **keywords)
        add(executable)
        return executable

    compiler.compile_or_get_cached = compile_and_add  # type: ignore[attr-defined]
    _watches_compiles = True
