"""Sums JAX's live arrays by device and by the user's line that made them, each buffer once.

What is found out about an array is kept with a weak reference to it, so a census mostly pays for
those that are new. No buffer's address is asked for: JAX would wait for it, or abort if it failed.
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

_MOST_CACHED = 8192
_LEAST_REFUSED_BYTES = 1 << 24

_is_users_file = functools.lru_cache(4096)(host.is_users_file)


class Origin(NamedTuple):
    code: CodeType | None
    offset: int


_NO_ORIGIN = Origin(None, 0)
# An array, and then those that it was put together from.
_Pieces = list[weakref.ref[Any]]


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
    for code, offset in zip(*traceback.raw_frames(), strict=True):
        if _is_users_file(code.co_filename):
            return Origin(code, offset)
    return _NO_ORIGIN


def _are_counted(pieces: _Pieces | None, array: Any) -> bool:
    """Whether the array was put together from others, and all of those are alive."""
    if pieces is None or pieces[0]() is not array:
        return False
    return all(piece is not None and not piece.is_deleted() for piece in (r() for r in pieces[1:]))


class LiveArrays:
    def __init__(self, array_type: Any) -> None:
        # Before the probe's own hook is on it.
        self._wait: Callable[[Any], object] = array_type.block_until_ready
        self._known: dict[int, tuple[weakref.ref[Any], Kind]] = {}
        self._pieces: dict[int, _Pieces] = {}
        self._origins: dict[Any, Origin] = {}
        self._device_names: dict[Any, tuple[str, ...]] = {}
        self._kinds: dict[tuple[object, ...], Kind] = {}
        self._recent: dict[tuple[Any, int, int], tuple[Kind, Any, Any]] = {}
        self._has_sharded = False

    def known(self) -> list[Any]:
        arrays = (reference() for reference, _ in self._known.values())
        return [array for array in arrays if array is not None and not array.is_deleted()]

    def devices_of(self, sharding: Any) -> tuple[str, ...]:
        """A name for each shard in this process."""
        device = getattr(sharding, "_device", None)
        key = (device or sharding, sharding.memory_kind)
        if (names := self._device_names.get(key)) is None:
            if len(self._device_names) > _MOST_CACHED:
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
        before, known, new = self._known, {}, []
        for array in arrays:
            key = id(array)
            entry = before.get(key)
            if entry is not None and entry[0]() is array:
                known[key] = entry
            else:
                new.append(array)
        unsettled = []
        if new:
            # What is left out is looked at again each time, as it may outlive the owner.
            if kept := set(map(id, native.kept_by_others(arrays, new))):
                new = [array for array in new if id(array) not in kept]
            unsettled = self._add(self._describe(new), known)
        self._known = known
        return Counter([kind for _, kind in known.values()] + unsettled)

    def _describe(self, arrays: list[Any]) -> list[tuple[Any, Kind]]:
        if len(self._recent) > _MOST_CACHED:
            self._recent.clear()
            self._kinds.clear()
            self._origins.clear()
        described, recent = [], self._recent
        for array in arrays:
            # Tracebacks are equal by their frames. The entry keeps the two ids from being reused.
            traceback, aval, sharding = array.traceback, array.aval, array._sharding
            key = (traceback, id(aval), id(sharding))
            if (entry := recent.get(key)) is None:
                entry = recent[key] = (self._kind_of(traceback, aval, sharding), aval, sharding)
            described.append((array, entry[0]))
        return described

    def _kind_of(self, traceback: Any, aval: Any, sharding: Any) -> Kind:
        if (origin := self._origins.get(traceback)) is None:
            origin = self._origins[traceback] = origin_of(traceback)
        devices = self.devices_of(sharding)
        size_bytes = 0
        if (shape := getattr(aval, "shape", None)) is not None:  # a token has none
            if not hasattr(sharding, "_device"):
                with contextlib.suppress(ValueError, IndexError):  # its shards differ in size
                    shape = sharding.shard_shape(shape)
            size_bytes = math.prod(shape) * aval.dtype.itemsize
        key = (id(origin.code), origin.offset, size_bytes, devices)
        if (kind := self._kinds.get(key)) is None:
            sizes = {name: size_bytes * count for name, count in Counter(devices).items()}
            kind = self._kinds[key] = Kind(origin, sizes, len(devices) > 1)
            self._has_sharded = self._has_sharded or kind.is_sharded
        return kind

    def _add(
        self, new: list[tuple[Any, Kind]], known: dict[int, tuple[weakref.ref[Any], Kind]]
    ) -> list[Kind]:
        """Returns those that count now, but cannot be relied on to count the next time."""
        if self._has_sharded:
            new = _without_shards(new, known)
        unsettled = []
        for array, kind in new:
            if id(array) in self._pieces and _are_counted(self._pieces.get(id(array)), array):
                continue
            if kind.on_host_bytes >= _LEAST_REFUSED_BYTES:
                if not native.is_ready(array):
                    unsettled.append(kind)
                    continue
                if self.error_of(array):
                    continue
            known[id(array)] = (weakref.ref(array), kind)
        return unsettled

    def note_assembly(self, _start_ns: int, whole: Any, *arguments: Any, **keywords: Any) -> None:
        """JAX has made an array over the buffers of others, as `device_put` may."""
        given = keywords["arrays"] if "arrays" in keywords else arguments[2]
        if len(self._pieces) >= _MOST_CACHED:
            alive = [item for item in list(self._pieces.items()) if item[1][0]() is not None]
            self._pieces = dict(alive[-_MOST_CACHED // 2 :])
        references = [weakref.ref(whole)]
        for piece in given:
            own = self._pieces.get(id(piece))
            references += own[1:] if own and _are_counted(own, piece) else [weakref.ref(piece)]
        self._pieces[id(whole)] = references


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
