"""Shows that the SAC workload learns Pendulum in both frameworks, while it is being recorded."""

import argparse
import json
import sys
import tempfile

from measuring import HERE, measure

PROGRAMS = {"torch-eager": "sac_torch.py", "jax-jit": "sac_jax.py"}
GOOD_RETURN = -300
EPISODES = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--variant", choices=PROGRAMS, action="append", help="by default, both")
parser.add_argument("--steps", type=int, default=5000)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

returns = []
for variant in options.variant or PROGRAMS:
    command: list[object] = [sys.executable, HERE.parent / "workloads/programs" / PROGRAMS[variant]]
    command += ["--variant", variant, "--steps", options.steps, "--seed", options.seed]
    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/sac.db"
        run = measure("gapscope", "run", "-o", trace, *command, "--evaluate", EPISODES)
        report = json.loads(measure("gapscope", "report", trace, "--format", "json").stdout)
    result = json.loads(run.stdout.splitlines()[-1])
    returns.append(result["evaluation_return"])
    print(f"{variant}: {report['steps']['count']:,} steps were recorded")
    print("  episodes:", *(f"{each:.0f}" for each in result["returns"]))
    print(f"  mean return of {EPISODES} new episodes: {returns[-1]:.0f}")
sys.exit(0 if min(returns) > GOOD_RETURN else 1)
