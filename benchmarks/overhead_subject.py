"""One workload under one profiler, for overhead.py, which tells it when to run.

It answers each line of stdin, "time STEPS" or "switch STEPS", with a number.
"""

import os
import random
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

from measuring import TAKEN_CPU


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


def seconds_for(step: Callable[[], object], count: int) -> float:
    step()  # untimed, as it refills the caches
    start = time.perf_counter()
    for _ in range(count):
        step()
    return time.perf_counter() - start


def switch_on_and_off(step: Callable[[], object], count: int) -> float:
    """The ratio of recorded to paused steps, over ten pairs of that many."""
    import gapscope

    # A switch restarts the collector's thread, which would inherit this thread's one CPU.
    os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))
    seconds = {gapscope.pause: 0.0, gapscope.resume: 0.0}
    for _ in range(10):
        for switch in random.sample(list(seconds), 2):
            switch()
            seconds[switch] += seconds_for(step, count)
    gapscope.resume()
    return seconds[gapscope.resume] / seconds[gapscope.pause]


def main() -> None:
    workload, profiler = sys.argv[1:]
    makers = (tiny_operators, tiny_jits, awaited_jits, mlp)
    known = {make.__name__.replace("_", " "): make for make in makers}
    step = known[workload]() if workload in known else runpy.run_path(workload)["step"]
    for _ in range(20):
        step()
    os.sched_setaffinity(0, {TAKEN_CPU})  # this thread alone
    with ExitStack() as stack:
        start_profiler(profiler, stack)
        print(os.getpid(), flush=True)
        for line in sys.stdin:
            request, count = line.split()
            answer = {"time": seconds_for, "switch": switch_on_and_off}[request]
            print(answer(step, int(count)), flush=True)
    print("reported", flush=True)


if __name__ == "__main__":
    main()
