"""Recording part of a running interpreter."""

from __future__ import annotations

import glob
import itertools
import linecache
import os
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from . import _collector, _native
from ._errors import InputError
from ._trace import Trace, metadata, settle

_DEFAULT_OUTPUT = Path("gapscope-record.db")
_LONGEST_MOVE_S = 60


def _trace_of_run(output: Path, spool: Path, begun: os.stat_result | None) -> Path | None:
    """Waits for it. It is beside `output` if another file has taken that name."""

    def is_own(path: Path) -> bool:
        with suppress(InputError):  # an earlier trace may be damaged
            return metadata(path, "run") == os.fsencode(spool.name)
        return False

    # Until the recorder has left it, another file of that name is read with our SQLite log.
    if not (begun and output.exists() and os.path.samestat(output.stat(), begun)):
        deadline = time.monotonic() + _LONGEST_MOVE_S
        while spool.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
    settle(output)
    beside = output.parent.glob(f"{glob.escape(output.stem)}-*")
    return next(filter(is_own, itertools.chain([output], beside)), None)


def _source_line(file: bytes, line: bytes) -> list[bytes]:
    return [linecache.getline(os.fsdecode(file), int(line)).encode(errors="replace")]


def _load_unnamed(file: BinaryIO) -> Trace:
    with tempfile.NamedTemporaryFile(suffix=".db") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        return Trace(Path(copy.name))


class Recording:
    """What `record` returns. After its block, `trace` holds the result."""

    def __init__(self, path: Path, full: bool, quiet: bool) -> None:
        self.path = self._pattern = path
        self._full = full
        self._quiet = quiet
        self._recording_pid: int | None = None
        self._spool = Path()
        self._begun: os.stat_result | None = None
        self.has_trace = False

    def __enter__(self) -> Recording:
        self.has_trace = False
        vars(self).pop("trace", None)
        if _collector.is_recording():
            message = "gapscope is recording already; this block is part of that trace"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        else:
            is_default = self._pattern == _DEFAULT_OUTPUT
            [named] = _native.call("output_path", bytes(self._pattern), is_default).texts()
            self.path = Path(os.fsdecode(named)).absolute()
            _collector.start(bytes(self.path), self._full)
            self._recording_pid = os.getpid()
            self._begun = self.path.stat()
            self._spool = Path(os.fsdecode(metadata(self.path, "spool_folder")))
        return self

    def __exit__(self, *_exception: object) -> None:
        started_by, self._recording_pid = self._recording_pid, None
        if started_by is None:
            return
        if started_by != os.getpid():  # a forked child leaves the trace to its parent
            _collector.stop()
            return
        with ExitStack() as opened:
            # If the block recorded nothing, its own trace is about to lose its name.
            own = opened.enter_context(self.path.open("rb")) if self.path.exists() else None
            _collector.stop()
            if path := _trace_of_run(self.path, self._spool, self._begun):
                self.path = path
                # A notebook's cells are in no file that the recorder could have read.
                _native.call("add_source_lines", bytes(path), answer=_source_line)
                ending = f"Trace: {path}"
            elif own:
                vars(self)["trace"] = _load_unnamed(own)
                ending = f"The block did no work that was recorded, so {self.path} is as it was."
            else:
                return
        self.has_trace = True
        if not self._quiet:
            print(f"{self.trace}\n{ending}", file=sys.stderr)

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
