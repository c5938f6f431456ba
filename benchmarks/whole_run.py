"""What recording adds to whole programs, imports included. docs/performance.md has the method."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import TAKEN_CPU

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("programs", nargs="+", type=Path)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--gapscope", default="gapscope", help="the executable [that on PATH]")
args = parser.parse_args()


def start(program: Path, folder: str, *launcher: str) -> subprocess.Popen[str]:
    script = f'taskset -c {TAKEN_CPU} "$@" >/dev/null 2>&1 && times'
    command = [*launcher, "bash", "-c", script, "bash", sys.executable, str(program.resolve())]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True)


def cpu_seconds(times: str) -> float:
    """Of the shell's children, which are on the second line."""
    parts = re.findall(r"(\d+)m([\d.]+)s", times.splitlines()[1])
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds in parts)


def one_round(program: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        runs = start(program, first), start(program, second, args.gapscope, "run", "--")
        outputs = [run.communicate()[0] for run in runs]
    if any(run.returncode for run in runs):
        sys.exit(f"{program} failed")
    plain_s, recorded_s = map(cpu_seconds, outputs)
    return plain_s, recorded_s / plain_s - 1


costs = []
for each in args.programs:
    seconds, shares = zip(*(one_round(each) for _ in range(args.rounds)), strict=True)
    costs.append(statistics.mean(shares))
    extremes = f"({min(shares):+.1%} to {max(shares):+.1%})"
    print(f"{each.name:24}{min(seconds):6.1f} s {costs[-1]:+7.1%} {extremes}", flush=True)
print(f"{'mean':32} {statistics.mean(costs):+7.1%}")
