"""A program that needs no framework, whose events can be counted, and ways to meddle with it."""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from product import COLLECTOR, EXECUTABLE, PACKAGES, PYTHON, TIMEOUT_S, wait_until

PRELUDE = """
import os, sys, time
import gapscope

def work(steps, name="work", numbers=2000):
    for _ in range(steps):
        with gapscope.range(name):
            sum(range(numbers))
        gapscope.step()

def wait_for_test():
    print(os.getpid(), flush=True)
    input()
"""

each_way = pytest.mark.parametrize("way", ["run", "preload"])


def command_for(place, source, way="run", flags=(), name="program.py"):
    program = place.write(PRELUDE + textwrap.dedent(source), name)
    place.env["PYTHONPATH"] = str(PACKAGES)
    if way == "run":
        return [EXECUTABLE, "run", "-o", place.trace, *flags, PYTHON, program]
    return ["env", f"LD_PRELOAD={COLLECTOR}", f"GAPSCOPE_OUTPUT={place.trace}", PYTHON, program]


def start(place, source, way="run", flags=(), **options):
    """Returns the process that was started, and the program's pid once it waits."""
    command = command_for(place, source, way, flags)
    process = place.start(*command, stdin=subprocess.PIPE, **options)
    pid = int(process.stdout.readline())
    wait_until(place.trace.exists)
    return process, pid


def go_on(process):
    """Until the program waits again."""
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline()


def finish(process, code=0):
    stdout, stderr = process.communicate("\n", timeout=TIMEOUT_S)
    assert process.returncode == code, stderr
    return stdout, stderr


def count(place, name="work"):
    return place.rows(f"SELECT count(*) FROM events WHERE name = '{name}'")[0][0]


def spool_folder(place):
    """Where it is, or was."""
    ((name,),) = place.rows("SELECT value FROM metadata WHERE key = 'run'")
    in_memory = Path("/dev/shm", name)
    return in_memory if in_memory.exists() else Path(os.environ.get("TMPDIR", "/tmp"), name)


def wait_until_spool_is_removed(place):
    """The recorder does that just after it has finished the trace."""
    wait_until(lambda: not spool_folder(place).exists())


def recorder_of(folder):
    """The pid of whoever holds the spool folder's lock and has its trace open, or None."""
    wanted = {str(folder), os.readlink(folder / "trace")}
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        try:
            if wanted <= {os.readlink(link) for link in descriptors.iterdir()}:
                return int(descriptors.parent.name)
        except OSError:
            continue
    return None


def warnings_of(report):
    return "\n".join(report["capture"]["warnings"])
