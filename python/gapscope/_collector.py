"""Calls the collector, once it is in this process by LD_PRELOAD or by `start`."""

import ctypes
import itertools
import os
from contextlib import suppress
from ctypes import PYFUNCTYPE, c_bool, c_char_p, c_size_t, c_uint64

from . import _installation
from ._errors import InputError

_SYMBOL = "gapscope_collector_api"
_WantsMarks = PYFUNCTYPE(c_bool)


class _Api(ctypes.Structure):
    """`CollectorApi` of trace/spool/collector_api.h. Its functions keep the GIL."""

    _fields_ = (
        ("wants_marks", _WantsMarks),
        ("begin_range", PYFUNCTYPE(None, c_char_p, c_size_t, c_uint64)),
        ("end_range", PYFUNCTYPE(None, c_uint64)),
        ("mark_step", PYFUNCTYPE(None)),
        ("start", PYFUNCTYPE(c_char_p, c_char_p, c_bool)),
        ("stop", PYFUNCTYPE(None)),
        ("set_paused", PYFUNCTYPE(None, c_bool, c_bool)),
    )


# A foreign call even without a collector, so that torch.compile makes the same graphs either way.
# That function returns null whenever Python code calls it.
_api = _Api(wants_marks=_WantsMarks(("PyErr_Occurred", ctypes.pythonapi)))
with suppress(ValueError):
    _api = _Api.in_dll(ctypes.pythonapi, _SYMBOL)

# Odd numbers, which PyTorch's tokens are not, and above those of the collector's own events.
_tokens = itertools.count(257, 2)


def is_recording() -> bool:
    return bool(_api.wants_marks())


def mark_step() -> None:
    if _api.wants_marks():
        _api.mark_step()


def begin_range(name: str) -> int:
    """Returns the token that ends it, or 0 if nothing is recorded."""
    if not _api.wants_marks():
        return 0
    encoded, token = name.encode(errors="replace"), next(_tokens)
    _api.begin_range(encoded, len(encoded), token)
    return token


def end_range(token: int) -> None:
    _api.end_range(token)


def set_paused(paused: bool, *, is_block: bool) -> None:
    if _api.wants_marks():
        _api.set_paused(paused, is_block)


def start(output: bytes, full: bool) -> None:
    global _api
    if not _api.start:
        _api = _Api.in_dll(_installation.load("libgapscope.so"), _SYMBOL)
    if problem := _api.start(output, full):
        raise InputError(os.fsdecode(problem))


def stop() -> None:
    _api.stop()
