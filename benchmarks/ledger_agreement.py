"""Whether the ledger, without the profiler's own row, is the same with --full as without."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import measure
from overhead_subject import command_for

STEPS = 4000


def shares_in(trace: Path) -> tuple[float, dict[str, float]]:
    """The profiler's share of the whole, and each other category's of the rest."""
    report = subprocess.check_output(["gapscope", "report", trace, "--format", "json"])
    ledger = json.loads(report)["ledger"]
    profiler_ns = ledger.pop("profiler")
    rest_ns = sum(ledger.values())
    return profiler_ns / (profiler_ns + rest_ns), {
        name: ns / rest_ns for name, ns in ledger.items()
    }


for workload in sys.argv[1:] or ("tiny operators", "mlp", "tiny jits", "awaited jits"):
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "run.db")
        results = []
        for profiler in ("gapscope", "gapscope --full"):
            measure(*command_for(workload, profiler, Path(scratch)), "--steps", STEPS)
            results.append(shares_in(trace))
    (usual_cost, usual), (full_cost, full) = results
    apart = max(abs(full[name] - usual[name]) for name in usual)
    print(f"{workload}: at most {100 * apart:.1f} points apart")
    print(f"  {'(profiler)':20} {usual_cost:6.1%} {full_cost:6.1%}")
    for name in usual:
        if max(usual[name], full[name]) >= 0.005:
            print(f"  {name:20} {usual[name]:6.1%} {full[name]:6.1%}")
