"""The rules are tested in tests/recorder/stall_test.cpp. This waits for one real stall."""

import signal

import pytest

from product import EXECUTABLE, PACKAGES, PYTHON

pytestmark = pytest.mark.slow

PROGRAM = """
import os, queue, threading, gapscope
for _ in range(500):
    gapscope.step()
threading.Thread(target=lambda: queue.Queue().get()).start(); os.read(os.pipe()[0], 1)
"""


def test_run_tells_of_a_hang_at_once_and_the_report_opens_with_it_after_a_kill(place):
    command = EXECUTABLE, "run", "-o", place.trace, PYTHON, place.write(PROGRAM)
    with place.start(*command, env={"PYTHONPATH": PACKAGES}) as run:
        try:
            notice = next(line for line in run.stderr if line.strip())
        finally:
            run.send_signal(signal.SIGTERM)
        assert "\nStalled for " in run.stderr.read()
    assert notice.startswith("gapscope: Stalled for ")
    report = place.report()
    assert report["verdict"].endswith("the program waits to read or write at program.py:4.")
    assert report["stall"]["duration_ns"] >= 10e9
    assert (report["stall"]["line"], report["stall"]["waits_for"]) == (4, "read")
    assert [frame["line"] for frame in report["stall"]["stack"]] == [4]
    (process,) = report["stall"]["processes"]
    assert sorted((each["waits_for"], each["line"]) for each in process["threads"]) == [
        ("queue", 4),
        ("read", 4),
    ]
