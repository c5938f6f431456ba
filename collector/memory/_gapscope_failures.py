"""Records the MemoryError that a program ends with, as one from NumPy or from Python itself."""

import atexit
import math
import sys

import _gapscope_host as host
import _gapscope_memory as memory

_MOST_BYTES = 1 << 62


def _size_of(error: MemoryError) -> int:
    members = vars(error)
    if not type(error).__module__.startswith("numpy") or "shape" not in members:
        return 0
    return min(int(math.prod(members["shape"]) * members["dtype"].itemsize), _MOST_BYTES)


def _note_last_error() -> None:
    error = getattr(sys, "last_value", None)
    if not isinstance(error, MemoryError):
        return
    code, offset = None, 0
    entry = error.__traceback__
    while entry is not None:
        if host.is_users_file(entry.tb_frame.f_code.co_filename):
            code, offset = entry.tb_frame.f_code, entry.tb_lasti
        entry = entry.tb_next
    memory.note_failure("", "process", _size_of(error), code, offset)


atexit.register(host.guarded("a MemoryError was not recorded", _note_last_error))
