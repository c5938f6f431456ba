"""`top` in a real terminal, which is tmux's, and without one."""

import re
import shlex
import shutil
import signal
from contextlib import contextmanager

import pytest

from product import EXECUTABLE, PACKAGES, wait_until
from running_job import running

pytestmark = pytest.mark.slow

MARKED = """
import gapscope
from prelude import goes_on
while goes_on():
    sum(range(300_000))  # \x1b[2J 漢字 hot
    gapscope.step()
"""


@contextmanager
def terminal(place, *arguments):
    def tmux(*words):
        return place.execute("tmux", "-u", "-f", "/dev/null", "-S", "tmux", *words).stdout

    command = shlex.join(map(str, (EXECUTABLE, *arguments))) + "; echo left with $?; sleep 600"
    tmux("new-session", "-d", "-x", 100, "-y", 30, "LINES=24 COLUMNS=80 " + command)
    try:
        yield tmux
    finally:
        tmux("kill-server")


def screen_with(tmux, *texts):
    def whole():
        screen = tmux("capture-pane", "-p")
        return all(text in screen for text in texts) and screen

    return wait_until(whole)


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_runs_trace_is_shown_at_any_size_until_q(place):
    launcher = EXECUTABLE, "run", "-o", place.trace
    with (
        running(place, MARKED, launcher, env={"PYTHONPATH": PACKAGES}) as job,
        terminal(place, "top", place.trace.name) as tmux,
    ):
        screen = screen_with(tmux, "steps a second", "漢字", "q quits")
        assert re.search(
            r"program\.py:4 +█+░* +\d+% +sum\(range\(300_000\)\) +# \\x1b\[2J 漢字", screen
        )
        assert "q quits" in screen.splitlines()[-1]
        for columns, rows in (1, 1), (5, 3), (40, 10):
            tmux("resize-window", "-x", columns, "-y", rows)
        wait_until(
            lambda: "░" not in (now := screen_with(tmux, "program.py:4")) and "q quits" in now
        )
        job.finish()
        screen_with(tmux, "has ended")
        tmux("send-keys", "q")
        assert "program.py" not in screen_with(tmux, "left with 0")


def test_without_a_terminal_a_process_gets_plain_lines_and_nothing_is_left(place):
    scratch = place.folder / "scratch"
    scratch.mkdir()
    with running(place, MARKED, env={"PYTHONPATH": PACKAGES}) as job:
        with place.start(EXECUTABLE, "top", job.pid, env={"TMPDIR": scratch}) as top:
            line = next(line for line in top.stdout if "Hottest" in line)
            top.send_signal(signal.SIGINT)
            assert top.wait() == 0
        wait_until(job.is_rid_of_us)
        job.finish()
    assert re.match(r"\d\d:\d\d:\d\d  .* Hottest: program\.py:4 ", line)
    assert list(scratch.iterdir()) == []


def test_what_is_neither_is_refused(place):
    assert "neither" in place.gapscope("top", place.write("pass"), code=2).stderr
