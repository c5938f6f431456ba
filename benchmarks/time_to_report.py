"""How long each profiler takes from the last step to a report, and what runs beside the program."""

import json
import sys
import tempfile
import time
from pathlib import Path

from measuring import measure
from overhead_subject import PEERS, command_for

for workload in sys.argv[1:] or PEERS:
    print(workload)
    for profiler in ("gapscope", "gapscope --full", *PEERS.get(workload, [])):
        # The default is cheap enough for a run in which the recorder's share can be told.
        steps = 5000 if profiler == "gapscope" else 300
        with tempfile.TemporaryDirectory() as scratch:
            printed = measure(*command_for(workload, profiler, Path(scratch)), "--steps", steps)
            ended_ns = time.monotonic_ns()
        times, reported_ns = map(json.loads, printed.stdout.splitlines())
        if profiler.startswith("gapscope"):
            reported_ns = ended_ns  # its report follows the end of the interpreter
        report_s = (reported_ns - times["end_ns"]) / 1e9
        line = f"  {profiler:34} report on {steps:5,} steps {report_s:5.2f} s"
        if profiler.startswith("gapscope"):
            share = times["others_cpu_ns"] / (times["end_ns"] - times["start_ns"])
            line += f"   recorder {share:4.0%} of a CPU"
        print(line, flush=True)
