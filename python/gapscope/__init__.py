"""Where an ML program's step time goes. See docs/python.md."""

from typing import TYPE_CHECKING

from . import _native
from ._diff import Diff, diff
from ._errors import InputError
from ._job import Job, load_job
from ._magic import load_ipython_extension, register_if_in_ipython
from ._marks import range, step
from ._pauses import pause, paused, resume
from ._recording import Recording, record
from ._trace import Trace, load
from ._tryout import Tryout, try_fixes

__version__: str
__all__ = [
    "Diff",
    "InputError",
    "Job",
    "Recording",
    "Trace",
    "Tryout",
    "diff",
    "load",
    "load_ipython_extension",
    "load_job",
    "pause",
    "paused",
    "range",
    "record",
    "resume",
    "step",
    "try_fixes",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> str:
        """The version is the library's, which a program that only marks its steps never loads."""
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _native.call("version").text()


register_if_in_ipython()
