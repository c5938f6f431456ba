"""What recording costs JAX in time and memory, beside jax.profiler, in interleaved processes."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measuring import HERE, measure, spread

SIZES = {"loop": 1_000_000, "training": 20}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"of {', '.join(SIZES)}; by default all")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument(
    "--peer-iterations",
    type=int,
    default=50_000,
    help="of the loop under jax.profiler, which needs gigabytes for a million",
)
args = parser.parse_args()


def run(workload: str, size: int, *flags: object, under: tuple[object, ...] = ()) -> list[float]:
    printed = measure(*under, sys.executable, HERE / "jax_workloads.py", workload, size, *flags)
    result = json.loads(printed.stdout)
    return [result["seconds"] / size, result["peak_mb"]]


for workload in args.workloads or SIZES:
    size = SIZES[workload]
    peer_size = args.peer_iterations if workload == "loop" else size
    costs: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        gapscope = ("gapscope", "run", "-o", Path(scratch, "run.db"))
        for _ in range(args.rounds):
            plain_s, plain_mb = run(workload, size)
            for name, (seconds, peak_mb) in {
                "gapscope": run(workload, size, under=gapscope),
                "gapscope --full": run(workload, size, under=(*gapscope, "--full")),
                f"jax.profiler, size {peer_size:,}": run(
                    workload, peer_size, "--jax-profiler", "--repeats", 1
                ),
            }.items():
                costs.setdefault(name, []).append((seconds / plain_s, peak_mb - plain_mb))
    print(f"{workload}, size {size:,}: {1e6 * plain_s:.3g} us each; median (range) of rounds")
    for name, rounds in costs.items():
        ratios, added_mb = zip(*rounds, strict=True)
        print(f"  {name:28} time x{spread(ratios)}   memory +{spread(added_mb, '.0f')} MB")
