"""A trace and its report. pandas is imported only when a frame is asked for."""

from __future__ import annotations

import json
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from . import _installation, _native
from ._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Format = Literal["text", "json", "markdown", "html"]

_MAY_BE_UNKNOWN = ("line", "device", "bytes")
_WHOSE_MEMORY = ["device", "framework", "rank", "pid"]
_PLACE = ["file", "line", "function", "source"]


def metadata(path: Path, key: str) -> bytes:
    """Empty for a file that is no trace of ours."""
    return _native.call("metadata", bytes(path), key).texts()[0]


def settle(path: Path) -> None:
    """Wait for the trace's recorder, or finish its work."""
    # The program may have deleted a trace that its recorder is about to bring back.
    if path.exists() and not metadata(path, "spool_folder"):
        return
    command = [_installation.executable(), Path("settle"), path.absolute()]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise InputError(done.stderr.strip().removeprefix("gapscope: "))


def check_choice(value: str, choices: object, noun: str) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{value!r} is no {noun}; use one of {', '.join(get_args(choices))}")


def shown_name(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="replace")


class Analysis(ABC):
    """A report, as text and as frames. Printing it shows the report."""

    path: Path

    @cached_property
    @abstractmethod
    def _analysis(self) -> _native.Value: ...

    def render(self, format: Format = "text", *, details: bool = False) -> str:
        """The report as `gapscope report --format` prints it."""
        check_choice(format, Format, "format")
        name = shown_name(self.path.name)
        return _native.call("render_report", self._analysis, format, name, bool(details)).text()

    @cached_property
    def report(self) -> dict[str, Any]:
        """The report, with the fields of its JSON form."""
        fields: dict[str, Any] = json.loads(self.render("json"))
        return fields

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """Each category's `ns` and `share` of the steady state."""
        import pandas as pd

        ns = pd.Series(self.report["ledger"]).rename_axis("category")
        return pd.DataFrame({"ns": ns, "share": ns / max(self.report["steady_ns"], 1)})

    @cached_property
    def phases(self) -> pd.DataFrame:
        """The whole run by phase, with a column for each category."""
        return self._split("phases", ["name", "count"])

    @cached_property
    def functions(self) -> pd.DataFrame:
        """The whole run by Python function; `total_ns` includes what a function calls."""
        names = ["function", "file", "line", "total_ns", "self_ns"]
        return frame_of(self.report["functions"], names)

    @cached_property
    def modules(self) -> pd.DataFrame:
        """The whole run by module of a model; a module includes those inside it."""
        names = ["model", "name", "type", "forward_ns", "backward_ns"]
        return frame_of(self.report["modules"], names)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The ledger by source line, costliest first, with a column for each category."""
        return self._split("lines", _PLACE)

    @cached_property
    def operators(self) -> pd.DataFrame:
        """The ledger by operator, costliest first, with a column for each category."""
        return self._split("operators", ["name", "calls_per_step"])

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What to fix, the largest saving first."""
        names = ["kind", "category", "file", "line", "summary", "advice", "evidence"]
        savings = ["saving", "saving_low", "saving_high", "run_saving"]
        return frame_of(self.report["findings"], [*names, *savings, "remedy"])

    @cached_property
    def waits(self) -> pd.DataFrame:
        """The longest blocking calls."""
        names = ["name", "operator", "file", "line", "host_ns", "own_ns", "waited_for"]
        return frame_of(self.report["waits"], names)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """By rank: who waited and was waited for, with a column for each category."""
        names = ["late_ns", "held_up_ns", "waiting_ns", "exposed_ns", "hidden_ns"]
        rows = [row | row["communication"] | row["ledger"] for row in self.report["ranks"]]
        frame = frame_of(rows, ["rank", "host", "pid", *names, *self.report["ledger"]])
        return frame.astype(dict.fromkeys(names, "Int64")).set_index("rank")

    @cached_property
    def memory(self) -> pd.DataFrame:
        """The peak of each framework's tensors on each device of each rank."""
        peak = ["peak_bytes", "peak_ns", "peak_is_exact"]
        sizes = ["reserved_bytes", "limit_bytes", "runs_out_after_ns"]
        names = [*_WHOSE_MEMORY, *peak, *sizes, "growth_is_known", "batch_factor"]
        frame = frame_of(self.report["memory"], names, integers=["rank", *sizes])
        return frame.astype({"batch_factor": float})

    @cached_property
    def memory_at_peak(self) -> pd.DataFrame:
        """What was alive at each of those peaks, by the line that allocated it, largest first."""
        rows = [entry | line for entry in self.report["memory"] for line in entry["at_peak"]]
        return frame_of(rows, [*_WHOSE_MEMORY, *_PLACE, "use", "bytes"], integers=["rank"])

    @cached_property
    def memory_growth(self) -> pd.DataFrame:
        """What is never freed, by line. Growth outside tensors has the device `process`."""
        rows = [entry | line for entry in self.report["memory"] for line in entry["growth"]]
        rows = [row for row in rows if not row["outside_tensors"]]  # its process has it too
        for process in self.report["process_memory"]:
            if process["growth"]:
                rows.append(process | process["growth"] | {"device": "process"})
        rates = ["bytes_per_step", "bytes_per_s", "bytes", "outside_tensors"]
        return frame_of(rows, [*_WHOSE_MEMORY, *_PLACE, *rates], integers=["rank"])

    @cached_property
    def memory_over_time(self) -> pd.DataFrame:
        """The least and most in each stretch of the run. The device `process` is all of its RAM."""
        readings = ["start_ns", "end_ns", "least_bytes", "most_bytes"]
        outer = ["reserved_bytes", "with_workers_bytes"]
        names = [*_WHOSE_MEMORY, *readings, *outer]
        rows = json.loads(_native.call("memory_readings", self._analysis).text())
        return frame_of(rows, names, integers=["rank", *outer])

    def _split(self, field: str, names: list[str]) -> pd.DataFrame:
        rows = [row | row["ledger"] for row in self.report[field]]
        return frame_of(rows, [*names, "total_ns", *self.report["ledger"]])

    def __repr__(self) -> str:
        return self.render().rstrip()


class Trace(Analysis):
    """What `load` returns."""

    def __init__(self, path: Path) -> None:
        settle(path)
        self.path = path
        self._trace = _native.call("load", os.fsencode(path))

    @cached_property
    def _analysis(self) -> _native.Value:
        return _native.call("analyze", self._trace)

    @cached_property
    def events(self) -> pd.DataFrame:
        """The `events` view by start, with `shapes`, `dtypes`, `device` and `bytes` added."""
        import numpy as np
        import pandas as pd

        *buffers, names = _native.call("event_columns", self._trace).buffers()
        columns: dict[str, Any] = {}
        for (name, categories), buffer in zip(json.loads(names.raw).items(), buffers, strict=True):
            column = np.frombuffer(memoryview(buffer), np.int64)
            if categories is not None:
                columns[name] = pd.Categorical.from_codes(column, pd.Index(categories, dtype=str))
            elif name in _MAY_BE_UNKNOWN:
                columns[name] = pd.arrays.IntegerArray(column, column < 0)
            else:
                columns[name] = column
        return pd.DataFrame(columns, copy=False)


def frame_of(
    rows: list[dict[str, Any]], names: list[str], *, integers: Sequence[str] = ()
) -> pd.DataFrame:
    """`line` and the columns in `integers` stay whole numbers though some are missing."""
    import pandas as pd

    frame = pd.DataFrame(rows, columns=names)
    return frame.astype({name: "Int64" for name in names if name == "line" or name in integers})


def load(path: str | os.PathLike[str]) -> Trace:
    """Read a trace of ours or of another profiler. Raises `InputError` on anything else."""
    return Trace(Path(path))
