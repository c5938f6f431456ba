"""`gapscope.step()` and `gapscope.range()`, for a Python in which the package is not installed.

The workloads run in whichever environment has the framework. With no recording, these do nothing.
"""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Collector(ctypes.Structure):
    """The start of `CollectorApi` in trace/spool/collector_api.h."""

    _fields_ = (
        ("wants_marks", ctypes.PYFUNCTYPE(ctypes.c_bool)),
        ("begin_range", ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)),
        ("end_range", ctypes.PYFUNCTYPE(None, ctypes.c_uint64)),
        ("mark_step", ctypes.PYFUNCTYPE(None)),
    )


def _recording_collector() -> _Collector | None:
    try:
        collector = _Collector.in_dll(ctypes.CDLL(None), "gapscope_collector_api")
    except ValueError:
        return None
    return collector if collector.wants_marks() else None


_collector = _recording_collector()
# Odd numbers, which PyTorch's tokens are not, and above those of the collector's own events.
_tokens = itertools.count(257, 2)

mark_step: Callable[[], None] = _collector.mark_step if _collector else lambda: None


@contextmanager
def marked_range(name: str) -> Iterator[None]:
    if _collector is None:
        yield
        return
    token, text = next(_tokens), name.encode()
    _collector.begin_range(text, len(text), token)
    try:
        yield
    finally:
        _collector.end_range(token)
