"""What recording costs the MLP in TensorFlow and Julia, beside each one's own profiler."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import HERE, measure, spread

PROGRAMS = HERE.parent / "workloads/programs"
UNDER_TF_PROFILER = """
import runpy, sys, tempfile, tensorflow as tf
sys.argv.pop(0)
sys.path.insert(0, sys.argv[0].rpartition("/")[0])
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.set_visible_devices([], "GPU")
with tempfile.TemporaryDirectory() as folder, tf.profiler.experimental.Profile(folder):
    runpy.run_path(sys.argv[0])
"""
UNDER_JULIAS_PROFILER = "using Profile; @profile include(popfirst!(ARGS))"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("variants", nargs="+", help="tensorflow-eager, tensorflow-function or julia")
parser.add_argument("--python", default=sys.executable, help="the one that has TensorFlow")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seconds", default="1")
args = parser.parse_args()


def step_ns(*command: object) -> float:
    printed = measure(*command, "--seconds", args.seconds, "--batch", 128).stdout
    return float(statistics.median(json.loads(printed.splitlines()[-1])["step_ns"]))


for variant in args.variants:
    if variant == "julia":
        interpreter, file = "julia", "mlp.jl"
        peer_name, peer = "Profile", ("-e", UNDER_JULIAS_PROFILER, "--")
    else:
        interpreter, file = args.python, "mlp_tensorflow.py"
        peer_name, peer = "tf.profiler", ("-B", "-c", UNDER_TF_PROFILER)
    program = (PROGRAMS / file, "--variant", variant)
    ratios: dict[str, list[float]] = {"gapscope": [], peer_name: []}
    with tempfile.TemporaryDirectory() as scratch:
        gapscope = ("gapscope", "run", "-o", Path(scratch, "run.db"))
        for _ in range(args.rounds):
            plain_ns = step_ns(interpreter, *program)
            ratios["gapscope"].append(step_ns(*gapscope, interpreter, *program) / plain_ns)
            ratios[peer_name].append(step_ns(interpreter, *peer, *program) / plain_ns)
    print(f"{variant}: {plain_ns / 1e6:.2f} ms a step; median (range) of rounds")
    for name, rounds in ratios.items():
        print(f"  {name:12} x{spread(rounds)}")
