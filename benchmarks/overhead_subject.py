"""Times the steps of one workload under one profiler, in the way that time_variants.cpp asks."""

import argparse
import json
import math
import os
import random
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from measuring import TAKEN_CPU

# The workloads, with their framework's own profilers.
PEERS = {
    "tiny operators": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "mlp": ["torch.profiler", "torch.profiler, shapes and stacks"],
    "tiny jits": ["jax.profiler"],
}


def command_for(
    workload: str, profiler: str, scratch: Path, gapscope: str = "gapscope"
) -> list[str]:
    """`profiler` is "none", "py-spy", one of PEERS, "gapscope" with options of its `run`, or
    "attach" with gapscope's path."""
    name, *options = profiler.split()
    under = {
        "gapscope": [gapscope, "run", "-o", str(scratch / "run.db"), *options],
        "py-spy": ["py-spy", "record", "--format", "raw", "-o", str(scratch / "run.txt"), "--"],
    }.get(name, [])
    return ["env", f"TMPDIR={scratch}", *under, sys.executable, __file__, workload, profiler]


def tiny_operators() -> Callable[[], object]:
    """200 operators on two numbers."""
    import torch

    stiffness, start = torch.tensor([2.0, 50.0]), torch.tensor([0.3, 0.2])

    def step() -> object:
        place = speed = start
        for _ in range(40):
            speed = speed - 0.01 * stiffness * place
            place = place + 0.01 * speed
        return place

    return step


def tiny_jits() -> Callable[[], object]:
    """200 calls of a jitted function on a pair of short arrays."""
    import jax

    start = (jax.numpy.ones(8), jax.numpy.zeros(8))
    swing = jax.jit(lambda pair: (pair[0] + 0.01 * pair[1], pair[1] - 0.01 * pair[0]))

    def step() -> object:
        pair = start
        for _ in range(200):
            pair = swing(pair)
        return jax.block_until_ready(pair)

    return step


def awaited_jits() -> Callable[[], object]:
    """10 small matrix products on JAX's executor, each of them waited for."""
    import jax

    start = jax.numpy.ones((64, 64))
    square = jax.jit(lambda x: jax.numpy.tanh(x @ x))

    def step() -> object:
        return [square(start).block_until_ready() for _ in range(10)]

    return step


def mlp() -> Callable[[], object]:
    from mlp_step import mlp_step

    return mlp_step(32)


def start_profiler(name: str, stack: ExitStack) -> None:
    """Those that the program must start itself. Closing `stack` gives their reports."""
    if name.startswith("torch.profiler"):
        import torch

        detailed = name != "torch.profiler"
        cpu = [torch.profiler.ProfilerActivity.CPU]
        profile = torch.profiler.profile(
            activities=cpu, record_shapes=detailed, with_stack=detailed
        )
        stack.callback(lambda: print(profile.key_averages().table(), file=sys.stderr))
        stack.enter_context(profile)
    elif name == "jax.profiler":
        import jax

        stack.enter_context(jax.profiler.trace(stack.enter_context(tempfile.TemporaryDirectory())))


def work_while_attached(step: Callable[[], object], gapscope: str) -> None:
    trace = Path(tempfile.gettempdir()) / "attach.db"
    command = [gapscope, "attach", str(os.getpid()), "--duration", "500ms", "-o", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as attach:
        while attach.poll() is None:
            step()
    if "libgapscope" not in Path("/proc/self/maps").read_text():
        sys.exit("attach did not load the collector")


def others_cpu_ns() -> int:
    """Of the launcher's other children, which are gapscope's recorder and little else."""
    launcher = os.getppid()
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    return sum(
        int(path.read_text().split()[0])
        for child in set(children) - {str(os.getpid())}
        for path in Path(f"/proc/{child}/task").glob("*/schedstat")
    )


def work_until_first_turn(step: Callable[[], object]) -> None:
    continued = []
    signal.signal(signal.SIGCONT, lambda *_: continued.append(True))
    print("ready", flush=True)
    while not continued:
        step()
    signal.signal(signal.SIGCONT, signal.SIG_DFL)


def time_steps(step: Callable[[], object], args: argparse.Namespace) -> dict[str, int]:
    steps = 0
    owed = random.random()  # so that the expected number of extra steps is exact
    start_ns, start_cpu_ns = time.monotonic_ns(), time.thread_time_ns()
    end_cpu_ns = start_cpu_ns + 1e9 * args.seconds
    while steps < args.steps and time.thread_time_ns() < end_cpu_ns:
        step()
        steps += 1
        if (owed := owed + args.extra_steps) >= 1:
            owed -= 1
            step()
    cpu_ns = time.thread_time_ns() - start_cpu_ns
    return {"steps": steps, "cpu_ns": cpu_ns, "start_ns": start_ns, "end_ns": time.monotonic_ns()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("profiler")
    parser.add_argument("--steps", type=int, default=math.inf)
    parser.add_argument("--seconds", type=float, default=math.inf, help="of this thread's CPU time")
    parser.add_argument(
        "--extra-steps", type=float, default=0, help="the share that is not counted"
    )
    parser.add_argument("--take-turns", action="store_true", help="and make no report")
    parser.add_argument("--threaded", action="store_true", help="start an idle thread first")
    args = parser.parse_args()
    if args.threaded:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    if args.steps == args.seconds == math.inf:
        parser.error("give --steps or --seconds")
    makers = (tiny_operators, tiny_jits, awaited_jits, mlp)
    known = {make.__name__.replace("_", " "): make for make in makers}
    step = (
        known[args.workload]() if args.workload in known else runpy.run_path(args.workload)["step"]
    )
    for _ in range(20):
        step()
    if args.profiler.startswith("attach "):
        work_while_attached(step, args.profiler.removeprefix("attach "))
    with ExitStack() as stack:
        start_profiler(args.profiler, stack)
        os.sched_setaffinity(0, {TAKEN_CPU})  # this thread alone
        if args.take_turns:
            work_until_first_turn(step)
            print(json.dumps(time_steps(step, args)), flush=True)
            os._exit(0)  # shutting down would take as long as the steps
        before_ns = others_cpu_ns()
        times = time_steps(step, args)
        print(json.dumps(times | {"others_cpu_ns": others_cpu_ns() - before_ns}), flush=True)
    print(time.monotonic_ns())  # the report of a framework's profiler is done


if __name__ == "__main__":
    main()
