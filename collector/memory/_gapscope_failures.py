"""Records the lack of memory that a program ends with, as its last error tells."""

import atexit
import math
import sys

import _gapscope_host as host
import _gapscope_memory as memory

_MOST_BYTES = 1 << 62
_MOST_CAUSES = 8


def _size_of(error: MemoryError) -> int:
    members = vars(error)
    if not type(error).__module__.startswith("numpy") or "shape" not in members:
        return 0
    return min(int(math.prod(members["shape"]) * members["dtype"].itemsize), _MOST_BYTES)


def _is_allocators(error: BaseException) -> bool:
    message = error.args[0] if error.args and type(error.args[0]) is str else ""
    return type(error).__name__ == "OutOfMemoryError" or "can't allocate memory" in message


def _note_memory_error(error: MemoryError) -> None:
    code, offset = None, 0
    entry = error.__traceback__
    while entry is not None:
        if host.is_users_file(entry.tb_frame.f_code.co_filename):
            code, offset = entry.tb_frame.f_code, entry.tb_lasti
        entry = entry.tb_next
    memory.note_failure("", "process", _size_of(error), code, offset)


def _note_last_error() -> None:
    error = getattr(sys, "last_value", None)
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        if isinstance(error, MemoryError):
            return _note_memory_error(error)
        if _is_allocators(error):
            return memory.note_fatal_failure()
        error = error.__cause__


atexit.register(host.guarded("the program's last error was not looked at", _note_last_error))
