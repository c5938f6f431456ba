"""`gapscope try`, from Python. See docs/try.md."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _installation
from ._errors import InputError
from ._trace import frame_of

if TYPE_CHECKING:
    import pandas as pd

Word = str | os.PathLike[str]


class Tryout:
    """What `try_fixes` returns. `report` has the fields of `gapscope try --format json`."""

    def __init__(self, report: dict[str, Any]) -> None:
        self.report = report
        self.saving: float = report["saving"]
        self.ram_change_bytes: int | None = report["ram_change_bytes"]
        self.gpu_change_bytes: int | None = report["gpu_change_bytes"]
        self.patch = Path(report["patch"]).absolute() if report["patch"] else None

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every remedy, with its verdict and what was measured."""
        names = ["remedy", "verdict", "reason", "file", "line", "predicted", "saving", "saving_low"]
        more = ["saving_high", "one_time_ns", "pays_after_steps", "results", "difference", "diff"]
        ram = ["unpatched_ram_bytes", "ram_change_bytes"]
        gpu = ["unpatched_gpu_bytes", "gpu_change_bytes"]
        return frame_of(self.report["trials"], [*names, *more, *ram, *gpu], integers=[*ram, *gpu])

    def __repr__(self) -> str:
        return str(self.report["summary"])


def try_fixes(
    command: Sequence[Word],
    *,
    patches: Sequence[Word] = (),
    output: Word | None = None,
    time_limit: str = "10m",
    lower_precision: bool = False,
    in_place: bool = False,
) -> Tryout:
    """Run `command` with each remedy, or with each of `patches`, and write what gains."""
    if isinstance(command, str) or isinstance(patches, str):
        raise TypeError('command and patches are lists, as in ["python", "train.py"]')
    options = [f"--patch={os.fspath(patch)}" for patch in patches]
    options += [f"--output={os.fspath(output)}"] if output else []
    options += ["--lower-precision"] * lower_precision + ["--in-place"] * in_place
    options += ["--format=json", f"--time-limit={time_limit}"]
    words = [_installation.executable(), "try", *options, "--", *command]
    last_line = ""
    with tempfile.TemporaryFile() as answer:
        with subprocess.Popen(words, stdout=answer, stderr=subprocess.PIPE, text=True) as child:
            try:
                # A notebook shows only what goes through sys.stderr.
                for last_line in child.stderr or ():
                    print(last_line, end="", file=sys.stderr)
            except KeyboardInterrupt:
                child.terminate()
                child.communicate()
        answer.seek(0)
        report = answer.read()
    if not report:
        raise InputError(last_line.strip().removeprefix("gapscope: "))
    return Tryout(json.loads(report))
