"""Attaches again and again, at random moments, to programs that check their own results.

Some attaches are killed on the way. It fails if a program crashes, hangs or gets a wrong result,
or if anything of a recording is left in it.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PROGRAM = Path(__file__).with_name("attach_subject.py")
KINDS = ("fork", "import", "allocate", "sleep", "throw", "threads", "train", "jax")
PATIENCE_S = 120


def attach_once(gapscope: Path, pid: int, folder: Path, kill_after_s: float | None) -> str:
    duration = f"{random.randint(20, 400)}ms" if kill_after_s is None else "1m"
    command = [str(gapscope), "attach", str(pid), "--duration", duration]
    command += ["-o", str(folder / f"{time.monotonic_ns()}.db")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as attach:
        if kill_after_s is not None:
            time.sleep(kill_after_s)
            attach.kill()
            return "killed"
        text = attach.communicate(timeout=PATIENCE_S)[0].decode()
    if attach.returncode not in (0, 1):
        sys.exit(f"attach ended with {attach.returncode}: {text}")
    return "recorded" if attach.returncode == 0 else "too short to record"


def stress(options: argparse.Namespace, kind: str, folder: Path) -> Counter[str]:
    plan = [False] * -(-options.attaches // len(options.kinds))
    plan += [True] * -(-options.kills // len(options.kinds))
    random.shuffle(plan)
    outcomes: Counter[str] = Counter()
    # The first attach does most, since it loads the collector, so each program gets only a few.
    while plan:
        turn, plan = plan[: options.each], plan[options.each :]
        command = [options.python, str(PROGRAM), kind]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
            try:
                assert program.stdout is not None
                program.stdout.readline()
                for is_killed in turn:
                    time.sleep(random.uniform(0, 0.1))
                    # Mostly within the milliseconds in which the thread is being diverted.
                    kill_after_s = 10 ** random.uniform(-2, -0.3) if is_killed else None
                    outcomes[attach_once(options.gapscope, program.pid, folder, kill_after_s)] += 1
                deadline = time.monotonic() + PATIENCE_S
                while ".spool" in (maps := Path(f"/proc/{program.pid}/maps").read_text()):
                    if time.monotonic() > deadline:
                        sys.exit(f"{kind}: the recording did not stop")
                    time.sleep(0.05)
                outcomes["programs that loaded the collector"] += "libgapscope" in maps
                output = program.communicate(timeout=PATIENCE_S)[0]
            finally:
                program.kill()
        if (program.returncode, output) != (0, b"right\n"):
            sys.exit(f"{kind}: the program ended with {program.returncode} and {output!r}")
        outcomes["programs"] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gapscope", type=Path, default=Path("build/dev/bin/gapscope"))
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--attaches", type=int, default=300)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--each", type=int, default=8, help="attaches to one process")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    for kind in options.kinds:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            print(f"{kind}: {dict(stress(options, kind, Path(folder)))}", flush=True)


if __name__ == "__main__":
    main()
