import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from product import EXECUTABLE, PACKAGES, PYTHON, TIMEOUT_S, wait_until

BUSY = "sum(range(5_000_000))\n"
WAITS_FOR_SIGNALS = """
    import os, signal, sys, time
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    print(os.getpid(), flush=True)
    while not seen:
        time.sleep(0.01)
    time.sleep(0.3)
    sys.exit(len(seen))
"""


def start(place, source):
    command = (EXECUTABLE, "run", "-o", place.trace, PYTHON, place.write(source))
    launcher = place.start(*command, stdin=subprocess.PIPE, start_new_session=True)
    return launcher, int(launcher.stdout.readline())


def spool_folder(place):
    query = "SELECT value FROM metadata WHERE key = 'spool_folder'"
    return Path(place.gapscope("sql", place.trace, query, "-f", "csv").stdout.split()[1])


def test_streams_and_arguments_are_the_programs_and_one_file_is_left(place):
    program = place.write("import sys\nprint(input(), sys.argv[1:])\n" + BUSY, "train.py")
    done = place.gapscope("run", PYTHON, program, "-o", "--full", "--", "--help", stdin_text="in\n")
    assert done.stdout == "in ['-o', '--full', '--', '--help']\n"
    assert "train.py:3" in done.stderr
    assert BUSY in done.stderr
    assert "\x1b" not in done.stderr
    assert sorted(path.name for path in place.folder.iterdir()) == ["gapscope-train.db", "train.py"]


@pytest.mark.parametrize(
    ("ending", "code", "complete"),
    [
        ("raise ValueError", 1, True),
        ("raise SystemExit(7)", 7, True),
        ("import os; os._exit(3)", 3, True),
        ("raise KeyboardInterrupt", -signal.SIGINT, True),
        ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL, False),
        ("import os; os.abort()", -signal.SIGABRT, False),
    ],
)
def test_any_ending_keeps_its_code_and_leaves_a_report(place, ending, code, complete):
    done = place.run(BUSY + ending, code=code)
    assert "program.py:1" in done.stderr
    assert place.report()["capture"]["complete"] == complete


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(place, send):
    launcher, _ = start(place, WAITS_FOR_SIGNALS)
    send(launcher.pid, signal.SIGINT)
    _, stderr = launcher.communicate(timeout=TIMEOUT_S)
    assert launcher.returncode == 1
    assert "time.sleep(0.3)" in stderr


COUNTS_SIGNALS = """
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGALRM])
    print(os.getpid(), flush=True)
    while (taken := signal.sigwait([signal.SIGTERM, signal.SIGALRM])) == signal.SIGTERM:
        print("taken", flush=True)
"""


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_pending(pid, number):
    mask = re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (number - 1) & 1


def test_a_signal_to_the_launcher_and_then_its_group_is_one_signal(place):
    """That is how `timeout` sends it. The witness is held up, as on a busy machine."""
    launcher, program = start(place, COUNTS_SIGNALS)
    others = lambda: {p for p in children_of(launcher.pid) if os.getsid(p) != p} - {program}  # noqa: E731
    (witness,) = wait_until(others)
    os.kill(witness, signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{witness}/stat").read_text())
    os.kill(launcher.pid, signal.SIGTERM)
    wait_until(lambda: not has_pending(launcher.pid, signal.SIGTERM))
    os.killpg(launcher.pid, signal.SIGTERM)
    assert launcher.stdout.readline() == "taken\n"
    os.kill(witness, signal.SIGCONT)
    wait_until(lambda: not has_pending(launcher.pid, signal.SIGTERM))
    os.kill(launcher.pid, signal.SIGALRM)  # passed on after any second SIGTERM
    assert launcher.stdout.read() == ""
    launcher.communicate(timeout=TIMEOUT_S)


def test_a_signal_to_all_that_is_named_gapscope_reaches_the_program(place):
    launcher, _ = start(place, COUNTS_SIGNALS)
    os.kill(launcher.pid, signal.SIGTERM)  # by whose arrival the witness is ready
    assert launcher.stdout.readline() == "taken\n"
    named = [
        p for p in children_of(launcher.pid) if Path(f"/proc/{p}/comm").read_text() == "gapscope\n"
    ]
    for pid in [*named, launcher.pid]:
        os.kill(pid, signal.SIGALRM)
    launcher.communicate(timeout=TIMEOUT_S)
    assert launcher.returncode == 0


def test_a_running_trace_is_readable_and_not_replaced(place):
    launcher, _ = start(place, f"import os\nprint(os.getpid(), flush=True)\ninput()\n{BUSY}")
    wait_until(place.trace.exists)
    folder = spool_folder(place)
    assert folder.stat().st_mode & 0o777 == 0o700
    assert "another run" in place.run("", code=2).stderr
    launcher.communicate("\n", timeout=TIMEOUT_S)
    assert place.report()["capture"]["complete"]
    assert not folder.exists()


def test_the_next_reader_finishes_a_dead_recorders_work(place):
    launcher, program = start(place, f"import os\nprint(os.getpid(), flush=True)\ninput()\n{BUSY}")
    (recorder,) = wait_until(
        lambda: [p for p in children_of(launcher.pid) if p != program and os.getsid(p) == p]
    )
    os.kill(recorder, signal.SIGKILL)
    _, stderr = launcher.communicate("\n", timeout=TIMEOUT_S)
    assert launcher.returncode == 0
    assert "program.py:4" in stderr


def test_the_quoted_line_is_the_one_that_ran(place):
    place.run(BUSY)
    place.write("edited = True")
    assert place.report()["lines"][0]["source"] == BUSY.strip()


def test_code_on_the_command_line_is_the_programs_own(place):
    command = "import gapscope\nwith gapscope.range('mine'): pass"
    place.gapscope("run", "-o", place.trace, PYTHON, "-uc", command, env={"PYTHONPATH": PACKAGES})
    assert place.rows("SELECT file, line FROM events WHERE name = 'mine'") == [("<string>", 2)]


def test_the_environment_is_never_stored(place):
    place.run(BUSY, env={"API_KEY": "do-not-store-this"})
    assert b"do-not-store-this" not in place.trace.read_bytes()


def test_a_terminal_gets_colour_unless_refused(place):
    place.run(BUSY)
    for refusal, coloured in (("", True), ("1", False)):
        ours, theirs = pty.openpty()
        place.gapscope(
            "report", place.trace, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": refusal}
        )
        assert (b"\x1b[" in os.read(ours, 65536)) == coloured
        os.close(ours)
        os.close(theirs)
