"""Finds the native parts that were installed with this package."""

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


def collector() -> Path:
    return _prefix() / _COLLECTOR


def analysis_library() -> Path:
    return _prefix() / "lib/gapscope/libanalysis.so"


def executable() -> Path:
    return _prefix() / "bin/gapscope"
