"""Whether a long run ends with the memory that it had early on: long_run.py [MINUTES [OPTION...]]

The options go to `gapscope run`. The program trains a small model, and sleeps 4 ms in each step.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import measure

PROGRAM = """
import os, sys, time, torch
model = torch.nn.Sequential(torch.nn.Linear(2, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
optimizer = torch.optim.Adam(model.parameters())
print(os.getpid(), flush=True)
steps, start = 0, time.monotonic()
while not os.path.exists(sys.argv[1]):
    points = torch.randn(32, 2)
    optimizer.zero_grad()
    model(points).square().mean().backward()
    optimizer.step()
    time.sleep(0.004)
    steps += 1
print(steps, time.monotonic() - start)
"""


def resident_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1000


def recorder_of(launcher: int) -> int:
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    session_of = {int(pid): Path(f"/proc/{pid}/stat").read_text().split()[5] for pid in children}
    return next(pid for pid, session in session_of.items() if int(session) == pid)


def main() -> None:
    minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    options = sys.argv[2:] or ["--max-size", "5MB"]
    with tempfile.TemporaryDirectory() as folder:
        program, trace, stop = (Path(folder, name) for name in ("train.py", "run.db", "stop"))
        program.write_text(PROGRAM)
        command = ["gapscope", "run", "-o", trace, *options, sys.executable, program, stop]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as run:
            assert run.stdout is not None
            pids = int(run.stdout.readline()), recorder_of(run.pid)
            print("Minute | Program, MB | Recorder, MB | Trace, MB   (the most in that minute)")
            try:
                for minute in range(1, minutes + 1):
                    readings = []
                    for _ in range(60):
                        time.sleep(1)
                        readings.append([*map(resident_mb, pids), trace.stat().st_size / 1e6])
                    peaks = (f"{max(column):.1f}" for column in zip(*readings, strict=True))
                    print(minute, *peaks, sep=" | ", flush=True)
            finally:
                stop.touch()
            steps, seconds = run.stdout.read().split()
        reporting = measure("gapscope", "report", trace, "--format", "json")
    report = json.loads(reporting.stdout)
    print(f"The program counted {steps} steps in {float(seconds):.1f} s.")
    print(
        f"The report has {report['steps']['count']} in {report['steady_ns'] / 1e9:.1f} s,"
        f" {report['capture']['thinned_ns'] / 1e9:.1f} s of them thinned."
        f" It took {reporting.cpu_s:.2f} CPU-seconds and {reporting.peak_mb:.0f} MB."
    )


if __name__ == "__main__":
    main()
