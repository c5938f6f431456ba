"""Sums JAX's live arrays by device and by the user's line that made them, each buffer once.

What is found out about an array is kept with a weak reference to it, so a census mostly pays for
those that are new.
"""

import contextlib
import functools
import math
import weakref
from collections import Counter
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

import _gapscope_host as host
import _gapscope_jax_native as native

CPU = "cpu"

_LEAST_SHARED_BYTES = 1 << 16
_LEAST_REFUSED_BYTES = 1 << 24

_is_users_file = functools.lru_cache(4096)(host.is_users_file)


class Origin(NamedTuple):
    code: CodeType | None
    offset: int
    # By `device_put`, whose result may be another array's buffer, or a NumPy array's.
    was_put: bool = False


_NO_ORIGIN = Origin(None, 0)


class Kind:
    """Arrays that are alike in all that a census tells."""

    __slots__ = ("bytes_by_device", "is_sharded", "on_host_bytes", "origin")

    def __init__(self, origin: Origin, bytes_by_device: dict[str, int], is_sharded: bool) -> None:
        self.origin = origin
        self.bytes_by_device = bytes_by_device
        self.is_sharded = is_sharded
        self.on_host_bytes = bytes_by_device.get(CPU, 0)


def name_of(device: Any) -> str:
    if device.platform == CPU:
        return CPU
    platform = "cuda" if "cuda" in device.client.platform_version.lower() else device.platform
    number = device.local_hardware_id
    return f"{platform}:{device.id if number is None else number}"


def origin_of(traceback: Any) -> Origin:
    if traceback is None:  # they can be turned off
        return _NO_ORIGIN
    was_put = False
    for code, offset in zip(*traceback.raw_frames(), strict=True):
        if _is_users_file(code.co_filename):
            return Origin(code, offset, was_put)
        was_put = was_put or code.co_name == "device_put"
    return Origin(None, 0, was_put)


class LiveArrays:
    def __init__(self, array_type: Any) -> None:
        # Before the probe's own hook is on it.
        self._wait: Callable[[Any], object] = array_type.block_until_ready
        self._known: dict[int, tuple[weakref.ref[Any], Kind]] = {}
        self._addresses: dict[int, int] = {}
        self._device_names: dict[Any, tuple[str, ...]] = {}
        self._kinds: dict[tuple[object, ...], Kind] = {}
        self._has_sharded = False

    def known(self) -> list[Any]:
        arrays = (reference() for reference, _ in self._known.values())
        return [array for array in arrays if array is not None and not array.is_deleted()]

    def devices_of(self, array: Any) -> tuple[str, ...]:
        """A name for each of its shards in this process."""
        sharding = array._sharding
        device = getattr(sharding, "_device", None)
        key = (device or sharding, sharding.memory_kind)
        if (names := self._device_names.get(key)) is None:
            if len(self._device_names) > 1024:
                self._device_names.clear()
            on_host = "host" in (sharding.memory_kind or "")
            names = tuple(CPU if on_host else name_of(d) for d in sharding.addressable_devices)
            self._device_names[key] = names
        return names

    def error_of(self, array: Any) -> str:
        """On the CPU a call returns its results before their memory is asked for."""
        if not native.is_ready(array):
            return ""
        try:
            self._wait(array)  # returns at once
        except Exception as error:
            if host.is_interruption(error):
                raise
            return str(error) or "failed"
        return ""

    def count(self, arrays: list[Any]) -> Counter[Kind]:
        """`arrays` has the oldest first, which owns a buffer that several share."""
        before, known, new = self._known, {}, []
        for array in arrays:
            key = id(array)
            entry = before.get(key)
            if entry is not None and entry[0]() is array:
                known[key] = entry
            else:
                new.append(array)
        if self._addresses:
            self._addresses = {key: at for key, at in self._addresses.items() if key in known}
        unsettled = []
        if new:
            # What is left out is looked at again each time, as it may outlive the owner.
            if kept := set(map(id, native.kept_by_others(arrays, new))):
                new = [array for array in new if id(array) not in kept]
            unsettled = self._add(self._describe(new), known)
        self._known = known
        return Counter([kind for _, kind in known.values()] + unsettled)

    def _describe(self, arrays: list[Any]) -> list[tuple[Any, Kind]]:
        if len(self._kinds) > 4096:
            self._kinds.clear()
        described = []
        latest, origin = None, _NO_ORIGIN
        for array in arrays:
            # Neighbours that one call made share theirs.
            if (traceback := array.traceback) is not latest:
                latest, origin = traceback, origin_of(traceback)
            aval, devices = array.aval, self.devices_of(array)
            shape = getattr(aval, "shape", None)
            if shape is None:  # a token
                continue
            if len(devices) > 1 or not hasattr(array._sharding, "_device"):
                with contextlib.suppress(ValueError, IndexError):  # its shards differ in size
                    shape = array._sharding.shard_shape(shape)
            size_bytes = math.prod(shape) * aval.dtype.itemsize
            key = (id(origin.code), origin.offset, origin.was_put, size_bytes, devices)
            if (kind := self._kinds.get(key)) is None:
                sizes = {name: size_bytes * count for name, count in Counter(devices).items()}
                kind = self._kinds[key] = Kind(origin, sizes, len(devices) > 1)
                self._has_sharded = self._has_sharded or kind.is_sharded
            described.append((array, kind))
        return described

    def _add(
        self, new: list[tuple[Any, Kind]], known: dict[int, tuple[weakref.ref[Any], Kind]]
    ) -> list[Kind]:
        """Returns those that count now, but cannot be relied on to count the next time."""
        if self._has_sharded:
            new = _without_shards(new, known)
        aliases = self._aliases_among(new, known)
        unsettled = []
        for array, kind in new:
            if id(array) in aliases:
                continue
            if kind.on_host_bytes >= _LEAST_REFUSED_BYTES:
                if not native.is_ready(array):
                    unsettled.append(kind)
                    continue
                if self.error_of(array):
                    continue
            known[id(array)] = (weakref.ref(array), kind)
        return unsettled

    def _aliases_among(
        self, new: list[tuple[Any, Kind]], known: dict[int, tuple[weakref.ref[Any], Kind]]
    ) -> set[int]:
        """Those that `device_put` has laid over the buffer of another."""
        sizes = {
            kind.on_host_bytes
            for _, kind in new
            if kind.origin.was_put and kind.on_host_bytes >= _LEAST_SHARED_BYTES
        }
        if not sizes:
            return set()
        older = [(ref(), kind) for ref, kind in known.values() if kind.on_host_bytes in sizes]
        alike = older + [(array, kind) for array, kind in new if kind.on_host_bytes in sizes]
        if len(alike) == 1:
            return set()
        aliases, buffers = set(), set()
        for position, (array, kind) in enumerate(alike):
            if kind.is_sharded:
                continue
            # Those that are still being computed cannot be told apart.
            buffer = (self._address_of(array), kind.on_host_bytes)
            if buffer in buffers and kind.origin.was_put and position >= len(older):
                aliases.add(id(array))
            buffers.add(buffer)
        return aliases

    def _address_of(self, array: Any) -> int:
        """0 until it is ready. JAX would wait for that, and abort if it has failed."""
        key = id(array)
        if key not in self._addresses and native.is_ready(array) and not self.error_of(array):
            # A GPU refuses to donate a buffer while its address is being read.
            is_cpus = next(iter(array._sharding.device_set)).platform == CPU
            self._addresses[key] = native.address_on_cpu(array) if is_cpus else key
        return self._addresses.get(key, 0)


def _without_shards(
    new: list[tuple[Any, Kind]], known: dict[int, tuple[weakref.ref[Any], Kind]]
) -> list[tuple[Any, Kind]]:
    """A shard that was looked at is an array too, with the very traceback of the whole."""
    if all(kind.is_sharded for _, kind in new):
        return new
    wholes = [reference() for reference, kind in known.values() if kind.is_sharded]
    wholes += [array for array, kind in new if kind.is_sharded]
    tracebacks = [whole.traceback for whole in wholes if whole is not None]
    taken = set(map(id, tracebacks)) - {id(None)}
    return [(a, kind) for a, kind in new if kind.is_sharded or id(a.traceback) not in taken]
