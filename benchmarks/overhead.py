"""What recording costs steps that are all overhead. docs/performance.md has the method."""

import argparse
import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import HERE, TAKEN_CPU
from overhead_subject import PEERS, command_for

PLANTED = 0.005
DEFAULT_BUDGET = 0.02
# When a stopped collector wakes, it credits its budget with at least this much of the stop: see
# `hold_budget` in collector/core/monitor.cpp.
CREDITED_STOP_S = 0.006

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"of {list(PEERS)}, or files that define `step`")
parser.add_argument("--gapscope", default="gapscope", help="the executable [that on PATH]")
parser.add_argument("--before", metavar="GAPSCOPE", help="another build, to compare it with")
parser.add_argument("--paused", action="store_true", help="also gapscope loaded, but not recording")
parser.add_argument("--attached", action="store_true", help="in place of `run`, after an `attach`")
parser.add_argument("--threaded", action="store_true", help="with an idle thread in each process")
parser.add_argument("--peers", action="store_true", help="also --full, and other profilers")
parser.add_argument(
    "--calibrate",
    action="store_true",
    help=f"in place of gapscope, a second plain process and one with {PLANTED:.1%}% more work",
)
parser.add_argument("--margin", type=float, default=0.5, help="to stop at, in points [0.5]")
parser.add_argument("--least-rounds", type=int, default=8)
parser.add_argument("--time-limit", type=float, default=1800, help="seconds a workload [1800]")
# Operators are recorded in windows, at about 0.1, 1.7 and 5.5 s. This ends well between two.
parser.add_argument("--seconds", type=float, default=2.5, help="of steps in each process [2.5]")
parser.add_argument("--turn", type=float, default=0.012, help="its mean length [0.012 seconds]")
parser.add_argument("--driver", default=HERE.parent / "build/dev/benchmarks/time_variants")
parser.add_argument("--json", type=Path, help="a file for every round's times")
args = parser.parse_args()


def variants_of(workload: str, scratch: Path) -> dict[str, list[str]]:
    def command(profiler: str, *flags: object, gapscope: str = args.gapscope) -> list[str]:
        words = command_for(workload, profiler, Path(tempfile.mkdtemp(dir=scratch)), gapscope)
        words += ["--threaded"] * args.threaded
        return [*words, "--take-turns", "--seconds", str(args.seconds), *map(str, flags)]

    variants = {"plain": command("none")}
    if args.calibrate:
        planted = command("none", "--extra-steps", PLANTED)
        return variants | {"plain again": command("none"), f"{PLANTED:.1%} more work": planted}
    if args.attached:
        return variants | {"after attach": command(f"attach {args.gapscope}")}
    budget = DEFAULT_BUDGET * args.turn / (args.turn + CREDITED_STOP_S)
    default = f"gapscope --budget {100 * budget:.3f}%"
    if args.before:
        variants["gapscope before"] = command(default, gapscope=args.before)
    variants["gapscope"] = command(default)
    if args.paused:
        variants["gapscope, paused"] = command("gapscope --delay 1000")
    if args.peers:
        peers = ["gapscope --full", *PEERS.get(workload, []), "py-spy"]
        variants |= {name: command(name) for name in peers}
    return variants


def timed(commands: list[list[str]]) -> Any:
    request = {
        "variants": commands,
        "turn_s": args.turn,
        "cpu": TAKEN_CPU,
        "margin": args.margin / 100,
        "least_rounds": args.least_rounds,
        "time_limit_s": args.time_limit,
    }
    driver = subprocess.run([args.driver, json.dumps(request)], stdout=subprocess.PIPE, check=False)
    if driver.returncode != 0:
        sys.exit(driver.returncode)
    return json.loads(driver.stdout)


def with_margin(slowdown: dict[str, float]) -> str:
    if slowdown["high"] is None:
        return f"{slowdown['expected']:+8.2%}       "
    return f"{slowdown['expected']:+8.2%} ±{50 * (slowdown['high'] - slowdown['low']):<5.2f}"


def show(workload: str, names: list[str], answer: Any) -> None:
    plain_ns = answer["cpu"]["step_ns"][0]
    ending = {
        "narrow_enough": f"until every margin was within {args.margin} points",
        "time_limit": f"until the time limit, short of a margin of {args.margin} points",
        "interrupted": "until interrupted",
    }[answer["ending"]]
    print(f"{workload}: {len(plain_ns)} round(s), {ending}")
    if not plain_ns:
        return
    step = f"A plain step takes {statistics.median(plain_ns) / 1e6:.2f} ms"
    print(f"  {step:48} {'CPU time':>8}        {'wall time':>9}")
    pairs = [(head, 0) for head in range(1, len(names))]
    if args.before or args.calibrate:
        pairs.append((2, 1))
    for head, base in pairs:
        figures = (with_margin(answer[clock]["slowdowns"][head][base]) for clock in ("cpu", "wall"))
        print(f"  {f'{names[head]} against {names[base]}':48}", *figures, flush=True)


if not shutil.which(args.driver):
    parser.error(f"{args.driver} is missing; build it with scripts/test, or name it with --driver")
# Ctrl-C reaches the driver too, which then answers with what it knows.
signal.signal(signal.SIGINT, lambda *_: None)
answers = {}
for each_workload in args.workloads or PEERS:
    with tempfile.TemporaryDirectory() as folder:
        each_variant = variants_of(each_workload, Path(folder))
        answers[each_workload] = timed(list(each_variant.values())) | {"variants": [*each_variant]}
    show(each_workload, list(each_variant), answers[each_workload])
    if args.json:
        args.json.write_text(json.dumps(answers))
    if answers[each_workload]["ending"] == "interrupted":
        sys.exit(128 + signal.SIGINT)
