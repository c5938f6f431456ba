"""Recording part of a running interpreter."""

from __future__ import annotations

import linecache
import os
import sys
import warnings
from functools import cached_property
from pathlib import Path

from . import _installation, _native
from ._trace import Trace, settle

_DEFAULT_OUTPUT = Path("gapscope-record.db")


class Recording:
    """What `record` returns. After its block, `trace` holds the result."""

    def __init__(self, path: Path, full: bool, quiet: bool) -> None:
        self.path = self._pattern = path
        self._full = full
        self._quiet = quiet
        self._recording_pid: int | None = None
        self.has_trace = False

    def __enter__(self) -> Recording:
        self.has_trace = False
        vars(self).pop("trace", None)
        if _native.is_recording():
            message = "gapscope is recording already; this block is part of that trace"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        else:
            named = _native.output_path(bytes(self._pattern), self._pattern == _DEFAULT_OUTPUT)
            self.path = Path(os.fsdecode(named)).absolute()
            _native.start(os.fsencode(_installation.collector()), bytes(self.path), self._full)
            self._recording_pid = os.getpid()
        return self

    def __exit__(self, *_exception: object) -> None:
        started_by, self._recording_pid = self._recording_pid, None
        if started_by is None:
            return
        _native.stop()
        if started_by != os.getpid():  # a forked child leaves the trace to its parent
            return
        settle(self.path)
        # A notebook's cells are in no file that the recorder could have read.
        _native.add_source_lines(bytes(self.path), linecache.getline)
        self.has_trace = True
        if not self._quiet:
            print(f"{self.trace}\nTrace: {self.path}", file=sys.stderr)

    @cached_property
    def trace(self) -> Trace:
        if not self.has_trace:
            raise RuntimeError("there is a trace only after a block that made its own recording")
        return Trace(self.path)


def record(
    output: str | os.PathLike[str] = _DEFAULT_OUTPUT,
    *,
    full: bool = False,
    quiet: bool = False,
) -> Recording:
    """Profile a `with` block, and unless `quiet`, print its report on stderr."""
    return Recording(Path(output), full, quiet)
