"""Where an ML program's step time goes. See docs/python.md."""

from . import _native
from ._diff import Diff, diff
from ._job import Job, load_job
from ._magic import load_ipython_extension, register_if_in_ipython
from ._marks import range, step
from ._native import InputError
from ._pauses import pause, paused, resume
from ._recording import Recording, record
from ._trace import Trace, load
from ._tryout import Tryout, try_fixes

__version__ = _native.version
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

register_if_in_ipython()
