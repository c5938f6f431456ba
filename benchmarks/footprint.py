"""What the collector adds to a program's start-up and memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import TAKEN_CPU, spread

# Time spent waiting for the CPU is the rival's, and is left out.
PYTORCH = """
import json, resource, sys, time, torch
torch.ones(2).sum()
queued_ns = int(open("/proc/self/schedstat").read().split()[1])
ready_ns = time.monotonic_ns() - int(sys.argv[1]) - queued_ns
layer, x = torch.nn.Linear(8, 8), torch.ones(8)
for _ in range(10_000):
    layer(x).sum().backward()
print(json.dumps([ready_ns / 1e6, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000]))
"""


def side_by_side(*launchers: list[str]) -> list[list[float]]:
    """All at once on one CPU, so that its changing speed meets them alike."""
    processes = [
        subprocess.Popen(
            [
                *launcher,
                "taskset",
                "-c",
                str(TAKEN_CPU),
                sys.executable,
                "-c",
                PYTORCH,
                str(time.monotonic_ns()),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for launcher in launchers
    ]
    return [json.loads(process.communicate()[0]) for process in processes]


def milliseconds_of(command: list[str], environment: dict[str, str]) -> float:
    start = time.perf_counter()
    os.waitpid(os.posix_spawnp(command[0], command, os.environ | environment), 0)
    return 1000 * (time.perf_counter() - start)


with tempfile.TemporaryDirectory() as scratch:
    trace = str(Path(scratch, "run.db"))
    collector = subprocess.check_output(["gapscope", "lib"], text=True).strip()
    preload = {"LD_PRELOAD": collector, "GAPSCOPE_OUTPUT": trace}
    ways = {
        "gapscope run": ["gapscope", "run", "-o", trace + "1"],
        "gapscope run --full": ["gapscope", "run", "--full", "-o", trace + "2"],
        "LD_PRELOAD": ["env", *(f"{name}={value}" for name, value in preload.items())],
    }
    rounds = [side_by_side([], *ways.values()) for _ in range(5)]
    print("Added to a PyTorch program; median (range) of rounds")
    for number, way in enumerate(ways, 1):
        ready_ms, peak_mb = ([each[number][i] - each[0][i] for each in rounds] for i in (0, 1))
        print(
            f"  {way:22} start-up {spread(ready_ms, '+.0f')} ms   peak {spread(peak_mb, '+.0f')} MB"
        )

    print("Added to a process with no framework; median of 200 pairs")
    os.sched_setaffinity(0, {TAKEN_CPU})
    for command in (["true"], [sys.executable, "-S", "-c", "pass"]):
        added_ms = [
            milliseconds_of(command, preload) - milliseconds_of(command, {}) for _ in range(200)
        ]
        print(f"  {Path(command[0]).name:22} {statistics.median(added_ms):+.2f} ms")
