"""Keeps what each compiled program allocates in a run, as XLA has planned it."""

from typing import Any, NamedTuple

import _gapscope_jax_native as native

LOSS = "the temporaries of JAX's programs were not counted, and a brief peak may be missing"

_MOST_NAMES = 8192
_MOST_BYTES = 1 << 49


class Footprints(NamedTuple):
    """Over all programs with one name, on one device. Bytes are of temporaries and new results."""

    most_bytes: int = 0
    least_bytes: int = 0
    least_temporary_bytes: int = 0


_NONE = Footprints()
_by_name: dict[str, Footprints] = {}


def of(key: str) -> Footprints:
    return _by_name.get(key, _NONE)


def add(key: str, executable: Any) -> None:
    native.note_footprint(0, 0)  # in case that this one has no plan
    plan = executable.get_compiled_memory_stats()
    temporary_bytes = min(plan.temp_size_in_bytes, _MOST_BYTES)
    result_bytes = max(0, plan.output_size_in_bytes - plan.alias_size_in_bytes)
    size_bytes = min(temporary_bytes + result_bytes, _MOST_BYTES)
    before = _by_name.pop(key, Footprints(size_bytes, size_bytes, temporary_bytes))
    _by_name[key] = Footprints(
        max(before.most_bytes, size_bytes),
        min(before.least_bytes, size_bytes),
        min(before.least_temporary_bytes, temporary_bytes),
    )
    if len(_by_name) > _MOST_NAMES:
        del _by_name[next(iter(_by_name))]
    native.note_footprint(size_bytes, temporary_bytes)
