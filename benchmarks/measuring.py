"""What the benchmarks share. They run the `gapscope` on PATH, with one compute thread."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MLP = HERE.parent / "examples/mlp.py"
# The CPUs of a virtual machine differ in speed from moment to moment, so rivals share this one.
TAKEN_CPU = max(os.sched_getaffinity(0))

os.environ["OMP_NUM_THREADS"] = "1"


@dataclass
class Measured:
    stdout: str
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure(*command: object, env: dict[str, str] | None = None) -> Measured:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=stdout,
            stderr=stderr,
            env=os.environ | (env or {}),
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{stderr.read()}")
        return Measured(
            stdout.read(), wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
        )


def spread(values: Iterable[float], form: str = ".2f") -> str:
    """The median, then the range."""
    ordered = sorted(values)
    return f"{statistics.median(ordered):{form}} ({ordered[0]:{form}} to {ordered[-1]:{form}})"
