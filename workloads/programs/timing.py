"""The options, the timed loop and the line of results that all workloads share."""

import argparse
import json
import math
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from marks import mark_step

Result = TypeVar("Result")

FIRST_STEPS = 5
# Shorter steps are timed in blocks, so that reading the clock does not count.
SHORTEST_BLOCK_NS = 1_000_000
FEWEST_BLOCKS = 3


@dataclass(frozen=True)
class Framework:
    versions: dict[str, str]
    # Returns once the device has computed a step's result.
    wait: Callable[[Any], object]


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def option_parser(description: str | None, variants: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--variant", choices=variants, default=variants[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=positive_number, default=2.0, help="to time steps for")
    length.add_argument("--steps", type=positive_integer, help="to time, in place of --seconds")
    return parser


def measure(
    options: argparse.Namespace,
    framework: Framework,
    step: Callable[[], Result],
    values_of: Callable[[Result], Iterable[Any]],
    watch: Callable[[Result], object] | None = None,
    summary: Callable[[], dict[str, Any]] = dict,
) -> None:
    """Runs the first steps for their values, times the later ones, and prints the results.

    `watch` sees the result of each timed step, and `summary` adds fields to the results.
    """
    values: list[float] = []
    first_ns = []
    for _ in range(FIRST_STEPS):
        began_ns = time.perf_counter_ns()
        result = step()
        framework.wait(result)
        first_ns.append(time.perf_counter_ns() - began_ns)
        values.extend(float(value) for value in values_of(result))

    def mean_step_ns(count: int) -> float:
        began_ns = time.perf_counter_ns()
        for _ in range(count):
            result = step()
            framework.wait(result)
            if watch:
                watch(result)
            mark_step()
        return (time.perf_counter_ns() - began_ns) / count

    block = math.ceil(SHORTEST_BLOCK_NS / min(first_ns))
    began_cpu_ns = time.process_time_ns()
    mark_step()
    if options.steps:
        step_ns = [
            mean_step_ns(min(block, options.steps - done))
            for done in range(0, options.steps, block)
        ]
    else:
        step_ns = []
        deadline_s = time.monotonic() + options.seconds
        while time.monotonic() < deadline_s or len(step_ns) < FEWEST_BLOCKS:
            step_ns.append(mean_step_ns(block))
    cpu_ns = (time.process_time_ns() - began_cpu_ns) / (options.steps or block * len(step_ns))

    results = {
        "step_ns": [round(ns, 1) for ns in step_ns],
        "cpu_ns": round(cpu_ns, 1),
        "compile_ns": max(0, round(sum(first_ns) - FIRST_STEPS * statistics.median(step_ns))),
        "values": values,
        "versions": framework.versions | {"python": platform.python_version()},
    }
    print(json.dumps(results | summary()))
