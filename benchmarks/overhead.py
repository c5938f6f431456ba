"""What recording costs steps that are all overhead, beside other profilers.

Each profiler has a process of its own, and they take turns of a few steps on one CPU. All are
stopped between their turns, or gapscope would save up its budget, and py-spy go on sampling.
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
from pathlib import Path

from measuring import HERE

PEERS = {
    "tiny operators": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "mlp": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "tiny jits": ["jax.profiler"],
}
STEPS_A_TURN = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"of {list(PEERS)}, or files that define `step`")
parser.add_argument("--turns", type=int, default=400, help="of the plain and the default run")
parser.add_argument("--peer-turns", type=int, default=10, help="of the others; 0 for none")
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
        # Its own seconds for each turn, and the plain process's just before or after.
        self.turns: list[tuple[float, float]] = []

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
    """Geometric, since noise strikes either side of a ratio; at 95%, for ten or more."""
    margin = 2.26 * statistics.stdev(map(math.log, ratios)) / len(ratios) ** 0.5
    return f"x{statistics.geometric_mean(ratios):.3f} ±{margin:.3f}"


def ratio_with_margin(pairs: list[tuple[float, float]]) -> str:
    """Of the sums, since a profiler's cost comes in bursts; the margin is from ten batches."""
    batches = [pairs[start::10] for start in range(min(10, len(pairs)))]
    ratios = [sum(own for own, _ in batch) / sum(plain for _, plain in batch) for batch in batches]
    return mean_with_margin(ratios)


def take_turns(plain: Subject, subjects: list[Subject]) -> None:
    every = max(1, args.turns // max(1, args.peer_turns))
    for subject in subjects:
        subject.helpers_s = -subject.helpers_cpu_seconds()
    for turn in range(args.turns):
        for subject in subjects:
            if subject.name in ("none", "gapscope") or turn % every == 0:
                seconds = {
                    each: each.ask(f"time {STEPS_A_TURN}")
                    for each in random.sample([plain, subject], 2)
                }
                subject.turns.append((seconds[subject], seconds[plain]))
    time.sleep(1)  # for the recorder to catch up
    for subject in subjects:
        subject.helpers_s += subject.helpers_cpu_seconds()


def compare_on(workload: str, scratch: Path) -> None:
    names = ["none", "gapscope"]
    if args.peer_turns > 0:
        names += ["gapscope --full", *PEERS.get(workload, []), "py-spy"]
    plain, *subjects = (Subject(workload, name, scratch) for name in ["none", *names])
    take_turns(plain, subjects)
    switched = [subjects[1].ask(f"switch {STEPS_A_TURN}") for _ in range(args.turns // 8)]
    plain.seconds_to_report()
    step_ms = 1000 * statistics.fmean(s for _, s in subjects[0].turns) / STEPS_A_TURN
    print(f"{workload}, {step_ms:.2f} ms a step")
    for subject in subjects:
        steps = len(subject.turns) * (STEPS_A_TURN + 1)
        steps += 10 * len(switched) * (STEPS_A_TURN + 1) if subject.name == "gapscope" else 0
        helpers = subject.helpers_s / sum(own for own, _ in subject.turns)
        print(
            f"  {subject.name:34} step {ratio_with_margin(subject.turns)}"
            f"   other processes {helpers:4.0%} of a CPU"
            f"   report on {steps:6,} steps {subject.seconds_to_report():5.2f} s",
            flush=True,
        )
    print(f"  {'gapscope, on against off':34} step {mean_with_margin(switched)}")


for name in args.workloads or PEERS:
    with tempfile.TemporaryDirectory() as folder:
        compare_on(name, Path(folder))
