"""Records short programs that fork and throw, and kills at random: stress.py [COUNT [FIRST]]

Each seed decides the way of recording, its options, the victim and the moment. A run fails if it
hangs, if the program's output or exit code change, if the trace cannot be read or lacks an event
that the program had finished, or if a spool is left.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from measuring import measure

BUILD = Path(shutil.which("gapscope") or "gapscope").resolve().parents[1]
HANG_S = 60
PROGRAM = """
import ctypes, os, sys, threading
import gapscope
misbehave = ctypes.CDLL(sys.argv[1]).misbehave
misbehave.restype = ctypes.c_bool
seed = int(sys.argv[2]) * 1000
def work(first):
    for number in range(first, first + 12):
        with gapscope.range("work"):
            is_well = misbehave(seed + number)
        os.write(1, b"." if is_well else b"!")
        gapscope.step()
gapscope.step()
os.write(1, b"%d\\n" % os.getpid())
threads = [threading.Thread(target=work, args=[first]) for first in (100, 200)]
for thread in threads: thread.start()
for _ in range(2):
    if (child := os.fork()) == 0:
        with gapscope.range("child"):
            os._exit(0)
    os.waitpid(child, 0)
work(300)
for thread in threads: thread.join()
sys.exit(3)
"""
ALL_WORK = 36
VICTIMS = ["nobody", "program", "program", "recorder", "launcher", "all"]


def holders_of(trace: Path) -> list[int]:
    """The processes that have the trace open, which only its recorder has."""
    pids = []
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            if any(os.readlink(link) == str(trace) for link in descriptors.iterdir()):
                pids.append(int(descriptors.parent.name))
    return pids


def run_once(seed: int, folder: Path) -> str:
    """Returns who was killed."""
    chance = random.Random(seed)
    trace = folder / "run.db"
    (folder / "program.py").write_text(PROGRAM)
    library = BUILD / "benchmarks/libstress_program.so"
    command = [sys.executable, "-Wignore", str(folder / "program.py"), str(library), str(seed)]
    env = os.environ | {"GAPSCOPE_OUTPUT": str(trace), "GAPSCOPE_FULL": chance.choice("01")}
    if is_bare := chance.random() < 0.5:
        env["LD_PRELOAD"] = str(BUILD / "lib/gapscope/libgapscope.so")
    else:
        command = ["gapscope", "run", *command]
    victim = chance.choice([name for name in VICTIMS if name != "launcher" or not is_bare])

    process = subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    )
    assert process.stdout is not None
    program = int(process.stdout.readline())
    while not trace.exists():
        time.sleep(0.001)
    # By its progress, so that the moment lies within the run on any machine.
    output = b"".join(process.stdout.read(1) for _ in range(chance.randrange(ALL_WORK)))
    targets = {"program": [program], "launcher": [process.pid], "all": [program, process.pid]}
    recorders = holders_of(trace) if victim in ("recorder", "all") else []
    for pid in targets.get(victim, []) + recorders:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    output += process.communicate()[0]

    assert b"!" not in output, "the program's own calls failed"
    if victim not in ("program", "all"):
        assert len(output) == ALL_WORK, "output is missing"
    assert process.returncode in ((3, -signal.SIGKILL) if victim in targets else (3,))
    measure("gapscope", "report", trace)
    while holders_of(trace):
        time.sleep(0.01)
    report = json.loads(measure("gapscope", "report", trace, "--format", "json").stdout)
    assert sum(report["ledger"].values()) == report["steady_ns"]
    with closing(sqlite3.connect(trace)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (found,) = database.execute("SELECT count(*) FROM events WHERE name = 'work'").fetchone()
        (spool,) = database.execute("SELECT value FROM metadata WHERE key = 'run'").fetchone()
    # Each thread may have been within a range when the program was killed.
    assert len(output) <= found <= min(len(output) + 3, ALL_WORK), (
        f"{found} events of {len(output)}"
    )
    assert not any(Path(place, spool).exists() for place in ("/dev/shm", tempfile.gettempdir()))
    return victim


def on_alarm(*_: object) -> None:
    raise TimeoutError(f"no end after {HANG_S} s")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    signal.signal(signal.SIGALRM, on_alarm)
    outcomes: Counter[str] = Counter()
    for seed in range(first, first + count):
        folder = Path(tempfile.mkdtemp(prefix=f"stress-{seed}-")).resolve()
        signal.alarm(HANG_S)
        try:
            outcomes[f"killed {run_once(seed, folder)}"] += 1
            shutil.rmtree(folder)
        except (AssertionError, RuntimeError, TimeoutError, sqlite3.Error) as error:
            outcomes["hung" if isinstance(error, TimeoutError) else "failed"] += 1
            print(f"Seed {seed}, kept in {folder}: {error!r}", flush=True)
    signal.alarm(0)
    print(", ".join(f"{name}: {runs}" for name, runs in sorted(outcomes.items())))
    sys.exit(1 if outcomes["hung"] or outcomes["failed"] else 0)


if __name__ == "__main__":
    main()
