"""What recording costs steps that are all overhead, beside other profilers.

Each profiler has a process of its own, and they take turns of a few steps on one CPU. All are
stopped between their turns, or gapscope would save up its budget, and py-spy go on sampling.
Processes differ by a few percent for life, so each round has new ones, and gives one ratio.
"""

import argparse
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from scipy import stats

from measuring import HERE

PEERS = {
    "tiny operators": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "mlp": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "tiny jits": ["jax.profiler"],
}
LIGHT = ["none", "gapscope"]
SWITCHED = "gapscope, on against off"
TURN_S = 0.025

# By profiler and by kind, a figure for each round.
Figures = dict[str, dict[str, list[float]]]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"of {list(PEERS)}, or files that define `step`")
parser.add_argument("--rounds", type=int, default=10, help="of the plain and the default run")
parser.add_argument("--peer-rounds", type=int, default=3, help="of the others")
parser.add_argument("--turns", type=int, default=60, help="of a round; the others get a sixth")
args = parser.parse_args()


def cpu_seconds(pid: int) -> float:
    return sum(
        int((task / "schedstat").read_text().split()[0]) / 1e9
        for task in Path(f"/proc/{pid}/task").iterdir()
    )


class Subject:
    def __init__(self, workload: str, profiler: str, scratch: Path) -> None:
        self.name = profiler
        self.is_ours = profiler.startswith("gapscope")
        self.trace = scratch / f"{profiler}.db"
        under: list[object] = []
        if self.is_ours:
            under = ["gapscope", "run", "-o", self.trace, *profiler.split()[1:2]]
        elif profiler == "py-spy":
            under = ["py-spy", "record", "--format", "raw", "-o", scratch / "py-spy.txt", "--"]
        command = [*under, sys.executable, HERE / "overhead_subject.py", workload, profiler]
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self.process.stdin is not None and self.process.stdout is not None
        self.input, self.output = self.process.stdin, self.process.stdout
        self.pid = int(self.answer())
        self.signal(signal.SIGSTOP)
        self.helpers_s = 0.0
        # Of its own turns, and of the plain process's just before or after.
        self.own_s = self.plain_s = 0.0
        self.steps = 0

    def signal(self, number: int) -> None:
        os.kill(self.process.pid if self.name == "py-spy" else self.pid, number)

    def answer(self) -> float:
        while (line := self.output.readline()).startswith(("py-spy>", "\n")):
            pass
        return float(line)

    def helpers_cpu_seconds(self) -> float:
        """Of the recorder, or of py-spy."""
        launcher = self.process.pid
        children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
        return sum(cpu_seconds(pid) for pid in {launcher, *map(int, children)} - {self.pid})

    def ask(self, request: object) -> float:
        self.signal(signal.SIGCONT)
        print(request, file=self.input, flush=True)
        seconds = self.answer()
        self.signal(signal.SIGSTOP)
        return seconds

    def seconds_to_report(self) -> float:
        """From the last step. gapscope's has the end of the interpreter in it, and no other has."""
        self.signal(signal.SIGCONT)
        start = time.perf_counter()
        self.input.close()
        while self.output.readline() not in ("reported\n", ""):
            pass
        seconds = time.perf_counter() - start
        self.process.wait()
        return time.perf_counter() - start if self.is_ours else seconds


def mean_with_margin(ratios: list[float]) -> str:
    """Geometric, since noise strikes either side of a ratio; the margin is at 95%."""
    error = statistics.stdev(map(math.log, ratios)) / len(ratios) ** 0.5
    margin = stats.t.ppf(0.975, len(ratios) - 1) * error
    return f"x{statistics.geometric_mean(ratios):.3f} ±{margin:.3f}"


def take_turns(plain: Subject, subjects: list[Subject], steps: int) -> None:
    for subject in subjects:
        subject.helpers_s = -subject.helpers_cpu_seconds()
    for turn in range(args.turns):
        for subject in subjects:
            if subject.name in LIGHT or turn % 6 == 0:
                pair = random.sample([plain, subject], 2)
                seconds = {each: each.ask(f"time {steps}") for each in pair}
                subject.own_s += seconds[subject]
                subject.plain_s += seconds[plain]
                subject.steps += steps + 1
    time.sleep(0.6)  # for the recorder to catch up
    for subject in subjects:
        subject.helpers_s += subject.helpers_cpu_seconds()


def run_round(workload: str, names: list[str], scratch: Path, figures: Figures) -> None:
    plain, *subjects = (Subject(workload, name, scratch) for name in ["none", *names])
    step_s = plain.ask("time 20") / 20
    steps = max(1, round(TURN_S / step_s))
    take_turns(plain, subjects, steps)
    figures["none"]["step_ms"].append(1000 * step_s)
    if names == LIGHT:
        switched = [subjects[1].ask(f"switch {steps}") for _ in range(args.turns // 10)]
        figures[SWITCHED]["ratio"].append(statistics.geometric_mean(switched))
        subjects[1].steps += 10 * len(switched) * (steps + 1)
    plain.seconds_to_report()
    for subject in subjects:
        own = figures[subject.name]
        own["ratio"].append(subject.own_s / subject.plain_s)
        own["helpers"].append(subject.helpers_s / subject.own_s)
        own["steps"].append(subject.steps)
        own["report_s"].append(subject.seconds_to_report())


def compare_on(workload: str) -> None:
    peers = ["gapscope --full", *PEERS.get(workload, []), "py-spy"]
    figures: Figures = defaultdict(lambda: defaultdict(list))
    for names in [LIGHT] * args.rounds + [peers] * args.peer_rounds:
        with tempfile.TemporaryDirectory() as scratch:
            run_round(workload, names, Path(scratch), figures)
    print(f"{workload}, {statistics.median(figures['none']['step_ms']):.2f} ms a step")
    for name, own in figures.items():
        if own["ratio"]:
            print(f"  {name:34} step {mean_with_margin(own['ratio'])}", end="")
        if own["steps"]:
            print(
                f"   other processes {statistics.median(own['helpers']):4.0%} of a CPU"
                f"   report on {statistics.median(own['steps']):6,.0f} steps"
                f" {statistics.median(own['report_s']):5.2f} s",
                end="",
            )
        print(flush=True)


for each_workload in args.workloads or PEERS:
    compare_on(each_workload)
