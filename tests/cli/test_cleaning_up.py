"""However `check` or `bench` ends, nothing of it stays."""

import os
import shlex
import signal
import time
from pathlib import Path

import pytest

from product import EXECUTABLE, PYTHON, TIMEOUT_S

# From the run that its argument names, it never ends. Nor do its child, which leaves the session
# and the environment, and its orphan.
PROGRAM = """
    import os, sys, time
    with open("spools", "a") as spools:
        print(os.environ.get("GAPSCOPE_SPOOL", "none"), file=spools)
    if len(open("spools").readlines()) < int(sys.argv[1]):
        sum(range(3_000_000))
        sys.exit()
    def note():
        with open("pids", "a") as pids:
            print(os.getpid(), file=pids)
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            if os.fork() == 0:
                note()
                time.sleep(600)
            os._exit(0)
        note()
        os.execve("/bin/sleep", ["sleep", "600"], {})
    note()
    while True:
        pass
"""


def is_alive(pid):
    try:
        return Path("/proc", pid, "stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("tool", ["check", "bench"])
def test_no_process_and_no_folder_is_left(place, tool, ending):
    place.write(PROGRAM)
    program = f"{shlex.quote(PYTHON)} -S program.py"
    if tool == "check":
        arguments = ["--base", f"{program} 3", "--head", f"{program} 3"]
    else:
        variant = f'[[workload.variant]]\nname = "v"\ncommand = "{program} 2"'
        arguments = [place.write(f'[[workload]]\nname = "w"\n{variant}', "w.toml"), "--no-history"]
    temporary = place.folder / "tmp"
    temporary.mkdir()
    pids = place.write("", "pids")
    options = {"env": {"TMPDIR": temporary}, "start_new_session": True}
    with place.start(EXECUTABLE, tool, *arguments, **options) as process:
        while process.poll() is None and pids.read_text().count("\n") < 3:
            time.sleep(0.02)
        os.killpg(process.pid, ending)
        process.communicate(timeout=TIMEOUT_S)  # until the guardian too has closed the pipes
    assert process.returncode == -ending

    # A process that is killed takes a moment to die.
    deadline = time.monotonic() + 120
    while (
        left := list(filter(is_alive, pids.read_text().split()))
    ) and time.monotonic() < deadline:
        time.sleep(0.02)
    for pid in left:
        os.kill(int(pid), signal.SIGKILL)
    assert not left
    assert not list(temporary.iterdir())
    assert not list(filter(os.path.exists, (place.folder / "spools").read_text().split()))
