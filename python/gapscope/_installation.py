"""Finds the native parts that were installed with this package."""

import ctypes
from functools import cache
from pathlib import Path

from ._errors import InputError

_COLLECTOR = "lib/gapscope/libgapscope.so"


@cache
def _prefix() -> Path:
    folders = Path(__file__).absolute().parents
    of_unpacked_wheel = folders[1].glob("gapscope-*.data/data")
    for folder in (*of_unpacked_wheel, *folders):
        if (folder / _COLLECTOR).exists():
            return folder
    raise InputError(f"no {_COLLECTOR} was installed with {__file__}; install gapscope again")


def load(library: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(_prefix() / "lib/gapscope" / library))
    except OSError as error:
        raise InputError(f"{error}; install gapscope again") from None


def executable() -> Path:
    return _prefix() / "bin/gapscope"
