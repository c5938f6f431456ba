"""Checks the examples of docs/fixes: `fixes.py [--findings-only] [KIND...]`, with gapscope on PATH.

It takes the code from the pages, and prints the table of docs/fixes/index.md. It fails unless each
Before has its finding, and each After is free of it and clearly better.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from measuring import HERE, measure

PAGES = HERE.parent / "docs/fixes"
ROUNDS = 7
ROUND_S = 0.15
RECORDING_S = 1.5
LEAST_SAVING = 0.1
# What the two reports are compared by, for the kinds that are not about time.
MEMORY = {
    "checkpointing": "tensors",
    "dataset_in_workers": "process",
    "evaluation_with_gradients": "tensors",
    "kept_graph": "growth",
    "kept_tensors": "growth",
    "outside_tensors": "growth",
}
# For each number of seconds that it reads, it runs steps and prints their mean time. Ranks must
# run equally many, and so cannot go by the clock.
LOOP = """
import os, sys, time
is_rank = "RANK" in os.environ
step()
print(0, flush=True)
for seconds in map(float, sys.stdin):
    began, steps = time.perf_counter(), 0
    while (steps / 50 if is_rank else time.perf_counter() - began) < seconds:
        step()
        steps += 1
    print((time.perf_counter() - began) / steps, flush=True)
"""

Ranks = list[subprocess.Popen[str]]


def write_programs(page: Path, folder: Path) -> list[Path]:
    blocks = dict(re.findall(r"^## (\S+)\n\n```python\n(.*?)^```", page.read_text(), re.M | re.S))
    programs = {side: folder / f"{page.stem}_{side.lower()}.py" for side in ("Before", "After")}
    for side, program in programs.items():
        program.write_text(blocks.get("Set-up", "") + blocks[side] + LOOP)
    return list(programs.values())


def rank_environments(program: Path) -> list[dict[str, str]]:
    if "init_process_group" not in program.read_text():
        return [{}]
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    return [meeting | {"GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2", "RANK": r} for r in "01"]


@contextmanager
def started(program: Path, *launcher: str) -> Iterator[Ranks]:
    log = program.with_suffix(".log")
    with log.open("a") as stderr, ExitStack() as stack:
        ranks = [
            stack.enter_context(
                subprocess.Popen(
                    [*launcher, sys.executable, program],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    text=True,
                    env=os.environ | env,
                )
            )
            for env in rank_environments(program)
        ]
        try:
            yield ranks
        except (ValueError, BrokenPipeError):
            sys.exit(f"an example has failed:\n{log.read_text()}")
        finally:
            for rank in ranks:
                assert rank.stdin
                rank.stdin.close()


def answer(ranks: Ranks) -> float:
    return max(float(rank.stdout.readline()) for rank in ranks if rank.stdout)


def mean_step_s(ranks: Ranks, seconds: float) -> float:
    for rank in ranks:
        print(seconds, file=rank.stdin, flush=True)
    return answer(ranks)


def timed_rounds(programs: list[Path]) -> list[list[float]]:
    with started(programs[0]) as before, started(programs[1]) as after:
        answer(before + after)
        rounds = [
            [mean_step_s(side, ROUND_S) for side in (before, after)] for _ in range(ROUNDS + 1)
        ]
    return rounds[1:]  # the first warms up


def report_on(program: Path) -> Any:
    traces = program.with_suffix("")
    traces.mkdir(exist_ok=True)
    with started(program, "gapscope", "run", "-o", f"{traces}/%r.db") as ranks:
        answer(ranks)
        mean_step_s(ranks, RECORDING_S)
    return json.loads(measure("gapscope", "report", traces, "--format", "json").stdout)


def has_finding(report: Any, kind: str) -> bool:
    parts = [report, *report["memory"], *report["process_memory"]]
    return any(finding["kind"] == kind for part in parts for finding in part["findings"])


def megabytes(report: Any, what: str) -> float:
    tensors, process = report["memory"][0], report["process_memory"][0]
    if what == "growth":
        growing = tensors["growth"] or filter(None, [process["growth"]])
        return float(sum(growth["bytes_per_step"] for growth in growing) / 1e6)
    return float((tensors if what == "tensors" else process)["peak_bytes"] / 1e6)


def check(page: Path, folder: Path, findings_only: bool) -> bool:
    kind, programs = page.stem, write_programs(page, folder)
    reports = [report_on(program) for program in programs]
    found, gone = has_finding(reports[0], kind), not has_finding(reports[1], kind)
    cells, is_better = ["", "", ""], True
    if kind in MEMORY:
        before, after = (megabytes(report, MEMORY[kind]) for report in reports)
        form = "grows {:.2f} MB a step" if MEMORY[kind] == "growth" else "peaks at {:.0f} MB"
        saving = 1 - after / before if before else 0
        cells = [form.format(before), form.format(after), f"{saving:.0%}"]
        is_better = saving >= LEAST_SAVING
    elif not findings_only:
        rounds = timed_rounds(programs)
        savings = sorted(1 - after / before for before, after in rounds)
        saving = statistics.median(savings)
        cells = [f"{1e3 * statistics.median(side):.3g} ms" for side in zip(*rounds, strict=True)]
        cells.append(f"{saving:.0%} ({100 * savings[0]:.0f} to {savings[-1]:.0%})")
        is_better = saving >= LEAST_SAVING and savings[1] > 0  # one round may be disturbed
    cells += ["yes" if holds else "**no**" for holds in (found, gone)]
    print(f"| [`{kind}`]({page.name}) | {' | '.join(cells)} |", flush=True)
    return found and gone and is_better


def main() -> None:
    pages = {
        page.stem: page
        for page in sorted(PAGES.glob("*.md"), key=lambda page: (page.stem in MEMORY, page.stem))
        if page.stem != "index" and "needs a GPU." not in " ".join(page.read_text().split())
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="by default, all that need no GPU")
    parser.add_argument("--findings-only", action="store_true", help="do not time the steps")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the programs and traces")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(pages):
        parser.error(f"no example that runs on a CPU: {', '.join(sorted(unknown))}")
    print("| Kind | Before | After | Saving | Found before | Gone after |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        kinds = options.kinds or pages
        failed = [kind for kind in kinds if not check(pages[kind], folder, options.findings_only)]
    if failed:
        sys.exit(f"not shown to be found and fixed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
