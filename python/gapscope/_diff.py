"""Why one run is slower than another. See docs/diff.md."""

from __future__ import annotations

import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._job import load_job
from ._trace import Analysis, Format, check_choice, frame_of, shown_name

if TYPE_CHECKING:
    import pandas as pd

Per = Literal["step", "run"]

_SIZES = ["before_ns", "after_ns", "delta_ns", "margin_ns", "within_noise"]
_BYTES = ["before_bytes", "after_bytes", "delta_bytes"]


class Diff:
    """What `diff` returns. Printing it shows the comparison."""

    def __init__(self, before: Analysis, after: Analysis, per: Per | None) -> None:
        if per is not None:
            check_choice(per, Per, "basis for a comparison")
        self._names = shown_name(before.path), shown_name(after.path)
        self._diff = _native.call("compare", before._analysis, after._analysis, per or "")

    def render(self, format: Format = "text") -> str:
        """The comparison as `gapscope diff --format` prints it."""
        check_choice(format, Format, "format")
        return _native.call("render_diff", self._diff, format, *self._names).text()

    @cached_property
    def report(self) -> dict[str, Any]:
        """The comparison, with the fields of its JSON form."""
        fields: dict[str, Any] = json.loads(self.render("json"))
        return fields

    @cached_property
    def categories(self) -> pd.DataFrame:
        """The difference by category; the one that explains most of it comes first."""
        return frame_of(self.report["categories"], ["category", *_SIZES]).set_index("category")

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The difference by source line, with a column for each category's part in it."""
        return self._split("lines", ["file", "line", "function", "source"])

    @cached_property
    def operators(self) -> pd.DataFrame:
        """The difference by operator, with a column for each category's part in it."""
        return self._split("operators", ["name", "calls_before", "calls_after"])

    @cached_property
    def phases(self) -> pd.DataFrame:
        """The whole run's difference by phase, with a column for each category's part in it."""
        return self._split("phases", ["name", "count_before", "count_after"])

    @cached_property
    def memory(self) -> pd.DataFrame:
        """The peak of memory by device. A side with no record of a device has no value."""
        frame = frame_of(self.report["memory"], ["device", *_BYTES, "exact"], integers=_BYTES)
        return frame.set_index("device")

    @cached_property
    def memory_lines(self) -> pd.DataFrame:
        """What each line holds at each device's peak, before and after."""
        rows = [peak | line for peak in self.report["memory"] for line in peak["lines"]]
        return frame_of(rows, ["device", "file", "line", "function", "source", "use", *_BYTES])

    def _split(self, field: str, names: list[str]) -> pd.DataFrame:
        rows = [row | row["ledger"] for row in self.report[field]]
        return frame_of(rows, [*names, *_SIZES, *self.report["ledger"]])

    def __repr__(self) -> str:
        return self.render().rstrip()


def diff(
    before: Analysis | str | os.PathLike[str],
    after: Analysis | str | os.PathLike[str],
    *,
    per: Per | None = None,
) -> Diff:
    """Compare two traces or jobs, each loaded or named by its path.

    With no `per`, steps are compared if they are alike, and otherwise runs.
    """
    first, second = (
        side if isinstance(side, Analysis) else load_job(side) for side in (before, after)
    )
    return Diff(first, second, per)
