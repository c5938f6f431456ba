"""Runs programs against the stand-in driver and libcupti, and reads their traces."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from product import BUILD, COLLECTOR, EXECUTABLE, TIMEOUT_S

PROGRAMS = BUILD / "tests/cuda"
WORKLOAD = PROGRAMS / "workload"
DRIVER = PROGRAMS / "driver/libcuda.so.1"
OLD_DRIVER = PROGRAMS / "old_driver/libcuda.so.1"
CUPTI = PROGRAMS / "cupti/libcupti.so.13"
OLD_CUPTI = PROGRAMS / "old_cupti/libcupti.so.12"
BROKEN_CUPTI = PROGRAMS / "broken_cupti/libcupti.so.13"


def gapscope(*arguments):
    command = [EXECUTABLE, *arguments]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, timeout=TIMEOUT_S
    ).stdout


def environment(**changes):
    """Ours with the stand-in as libcupti; a change to None removes a variable."""
    ours = {k: v for k, v in os.environ.items() if not k.startswith("GAPSCOPE_")}
    changed = {**ours, "GAPSCOPE_CUPTI": CUPTI, **changes}
    return {name: str(value) for name, value in changed.items() if value is not None}


def run(command, **changes):
    return subprocess.run(
        command, env=environment(**changes), capture_output=True, text=True, timeout=TIMEOUT_S
    )


@dataclass
class Trace:
    path: Path
    process: subprocess.CompletedProcess | None = None

    @cached_property
    def report(self):
        return json.loads(gapscope("report", self.path, "--format", "json"))

    @property
    def warnings(self):
        """Without those that depend on how busy this machine is, or on its few samples."""
        passing = (
            "the machine was crowded",
            "of the time is an estimate",
            "after its last step",
            "recording every launch slows",
        )
        warnings = self.report["capture"]["warnings"]
        return "\n".join(text for text in warnings if not any(part in text for part in passing))

    @property
    def kernels(self):
        return self.report["totals"]["kernels"]["count"]

    def rows(self, query):
        with closing(sqlite3.connect(self.path)) as database:
            return database.execute(query).fetchall()


def record(folder, command, bare=False, **changes):
    path = folder / "trace.db"
    if bare:
        process = run(command, LD_PRELOAD=COLLECTOR, GAPSCOPE_OUTPUT=path, **changes)
        gapscope("sql", path, "SELECT 1")  # waits for the recorder
    else:
        process = run([EXECUTABLE, "run", "-o", path, "--", *command], **changes)
    assert "broken rule" not in process.stderr
    return Trace(path, process)


@contextmanager
def running(path, ending, **changes):
    """Gives the launcher once the workload has made its steps. An idle one ends with the block."""
    command = [EXECUTABLE, "run", "-o", path, "--", WORKLOAD, ending]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(**changes), text=True, **pipes) as launcher:
        assert launcher.stdout.readline() == "sum 190\n"
        yield launcher


def has_samples(path):
    return Trace(path).report["capture"]["samples"] > 0


def marked_lines(source):
    """The number of each line that ends in `line: NAME`, by that name."""
    lines = enumerate(Path(source).read_text().splitlines(), 1)
    return {text.split("line: ")[1]: number for number, text in lines if " line: " in text}
