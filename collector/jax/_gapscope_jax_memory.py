"""Takes a census of JAX's memory when census.cpp asks, and records a request that was refused."""

import atexit
import os
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

import _gapscope_host as host
import _gapscope_jax_arrays as arrays
import _gapscope_jax_native as native
import _gapscope_memory as memory
import _gapscope_spool as spool

LOSS = "JAX's memory was not recorded"
_FIGURES_LOSS = "the figures of JAX's devices were not read, so only their arrays are counted"
_SHARING_LOSS = "JAX's memory may count a buffer twice that two arrays share"
_FAILURE_LOSS = "JAX's running out of memory was not recorded"

_MOST_BYTES = 1 << 49
# Any machine has so much, and smaller sums need not be held against the limit.
_SURELY_FITS_BYTES = 1 << 28
# On the CPU, older releases call it INTERNAL.
_REFUSAL = re.compile(r"RESOURCE_EXHAUSTED.*?(?i:allocat|memory)|Out of memory allocating", re.S)
_REQUEST = re.compile(
    r"allocat(?:e|ing)(?: request for)? (?:(\d+)(?: bytes|B\b)|([\d.]+)([KMGTP])(?:iB)?\b)"
)

_Holder = tuple[CodeType | None, int, str, str, int]


def _backends() -> list[Any]:
    """Only those that the program has started."""
    return list(sys.modules["jax._src.xla_bridge"]._backends.values())


def _all_arrays() -> list[Any]:
    """Each thread's newest come first."""
    alive = []
    for backend in _backends():
        alive += backend.live_arrays()
    return alive


def _cannot_fit(on_host_bytes: int) -> bool:
    """Such a request is about to be refused, and must not pass for the peak."""
    return on_host_bytes > _SURELY_FITS_BYTES and on_host_bytes > native.host_bytes()


class _Census:
    def __init__(self, live: arrays.LiveArrays) -> None:
        self._live = live
        self._devices: set[str] = set()
        self._accelerators: dict[Any, list[tuple[str, Any]]] = {}
        self._figures = host.guarded(_FIGURES_LOSS, self._read_figures)

    def _read_figures(self) -> dict[str, dict[str, int]]:
        figures = {}
        for backend in _backends():
            if backend not in self._accelerators:
                named = [(arrays.name_of(device), device) for device in backend.local_devices()]
                self._accelerators[backend] = [pair for pair in named if pair[0] != arrays.CPU]
            for name, device in self._accelerators[backend]:
                if (stats := device.memory_stats()) and stats.get("bytes_in_use"):
                    self._devices.add(name)
                    figures[name] = stats
        return figures

    def _holders(self, alive: list[Any]) -> dict[str, list[_Holder]]:
        holders: dict[str, list[_Holder]] = {device: [] for device in self._devices}
        for kind, count in self._live.count(alive).items():
            if _cannot_fit(kind.on_host_bytes):
                continue
            code, offset = kind.origin
            for device, size_bytes in kind.bytes_by_device.items():
                holder = (code, offset, "other", "", min(size_bytes * count, _MOST_BYTES))
                holders.setdefault(device, []).append(holder)
        self._devices.update(holders)
        return holders

    def _temporaries(self, name: bytes, size_bytes: int, result: Any) -> dict[str, _Holder]:
        devices = self._live.devices_of(result._sharding)
        if arrays.CPU in devices and (_cannot_fit(size_bytes) or self._live.error_of(result)):
            return {}
        code, offset = spool.users_code_point() or (None, 0)
        program = name.decode(errors="ignore")
        return {
            device: (code, offset, "temporaries", program, size_bytes * devices.count(device))
            for device in devices
        }

    def take(
        self,
        seen: tuple[Any, ...] | None = None,
        name: bytes = b"",
        temporary_bytes: int = 0,
        result: Any = None,
    ) -> int:
        if seen is None:
            alive = _all_arrays()
        else:
            alive = self._live.known() + [array for array in seen if not array.is_deleted()]
            alive = list({id(array): array for array in alive}.values())
        figures = self._figures() or {}
        holders = self._holders(alive)
        del alive
        temporaries = self._temporaries(name, temporary_bytes, result) if temporary_bytes else {}
        most_bytes = 0
        for device, held in holders.items():
            stats = figures.get(device, {})
            in_use = stats.get("bytes_in_use", 0)
            limits = stats.get("pool_bytes", 0), max(0, stats.get("bytes_limit", 0))
            held_bytes = sum([holder[-1] for holder in held])
            # A reading of their own, so that they are no part of the least that a line holds.
            if device in temporaries:
                with_run = max(in_use, held_bytes + temporaries[device][-1])
                memory.take_census("jax", device, with_run, *limits, [*held, temporaries[device]])
                most_bytes = max(most_bytes, with_run)
            memory.take_census("jax", device, max(in_use, held_bytes), *limits, held)
            most_bytes = max(most_bytes, in_use, held_bytes)
        return min(most_bytes, _MOST_BYTES)

    def note_failure(self, error: BaseException) -> None:
        message = str(error)
        size_bytes = _size_in(message)
        with host.feature(LOSS):
            self.take()
        code, offset = _users_point_in(error)
        # The CPU's allocator has its own wording.
        on_cpu = re.search(r"Out of memory allocating \d+ bytes", message) is not None
        device = arrays.CPU if on_cpu else self._fullest_device()
        if device == arrays.CPU:
            with host.feature(_FAILURE_LOSS):
                code, offset = self._origin_of_refused(message) or (code, offset)
        memory.note_failure("jax", device, size_bytes, code, offset)

    def _fullest_device(self) -> str:
        """The message seldom names it."""
        figures = self._figures() or {}
        return max(
            (name for named in self._accelerators.values() for name, _ in named),
            key=lambda name: figures.get(name, {}).get("bytes_in_use", 0),
            default=arrays.CPU,
        )

    def _origin_of_refused(self, message: str) -> tuple[CodeType, int] | None:
        """The error is raised where a result is read, which may be many lines after the request.
        The oldest array that has the same error was made by that, or from its result."""
        request = _REQUEST.search(message)
        if request is None:
            return None
        for array in reversed(_all_arrays()):
            if request[0] in self._live.error_of(array):
                code, offset = arrays.origin_of(array.traceback)
                return (code, offset) if code is not None else None
        return None


def _size_in(message: str) -> int:
    found = _REQUEST.search(message)
    if found is None:
        return 0
    exact, number, unit = found.groups()
    size_bytes = int(exact) if exact else float(number) * 1024 ** ("KMGTP".index(unit) + 1)
    return min(int(size_bytes), _MOST_BYTES)


def _users_point_in(error: BaseException) -> tuple[CodeType | None, int]:
    point: tuple[CodeType | None, int] = None, 0
    entry = error.__traceback__
    while entry is not None:
        if host.is_users_file(entry.tb_frame.f_code.co_filename):
            point = entry.tb_frame.f_code, entry.tb_lasti
        entry = entry.tb_next
    return point


def _causes_of(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(16):  # they may form a circle
        if error is not None:
            yield error
            error = error.__cause__


def _is_refusal(error: BaseException) -> bool:
    """The fast path of some releases raises it as a ValueError."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    is_jaxs = type(error) is ValueError or not kinds.isdisjoint(
        {"JaxRuntimeError", "XlaRuntimeError"}
    )
    return is_jaxs and _REFUSAL.search(str(error)) is not None


def watch(array_type: type) -> None:
    live = arrays.LiveArrays(array_type)
    census = _Census(live)
    pid = os.getpid()

    def at_exit() -> None:
        if os.getpid() != pid:  # XLA's threads did not survive the fork
            return
        refusal = next(filter(_is_refusal, _causes_of(getattr(sys, "last_value", None))), None)
        if refusal is None:
            native.take_last_census()
        else:
            census.note_failure(refusal)

    native.take_censuses_with(host.guarded(LOSS, census.take), array_type)
    atexit.register(host.guarded(_FAILURE_LOSS, at_exit))
    with host.feature(_SHARING_LOSS):
        host.observe(array_type, "__init__", _SHARING_LOSS, live.note_assembly)
