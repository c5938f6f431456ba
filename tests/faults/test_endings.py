"""However a program, its recorder or its launcher ends, what reached the spool is kept."""

import os
import signal

import pytest

from marked_program import (
    command_for,
    count,
    each_way,
    finish,
    go_on,
    recorder_of,
    spool_folder,
    start,
    wait_until_spool_is_removed,
    warnings_of,
)
from product import wait_until

TWO_HALVES = """
    with gapscope.range("open"):
        work(3000); wait_for_test(); work(3000)
    wait_for_test(); print("done"); sys.exit(5)
"""


@each_way
@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("import ctypes; ctypes.string_at(0)", -signal.SIGSEGV),
        ("os._exit(3)", 3),
        ("os.execvp('sh', ['sh', '-c', 'exit 4'])", 4),
        ("os.execve('/bin/sh', ['sh', '-c', 'exit 4'], {})", 4),
    ],
)
def test_every_event_outlives_the_program(place, way, ending, code):
    source = f"work(3000); print('out', flush=True)\nwith gapscope.range('open'):\n  {ending}"
    assert place.execute(*command_for(place, source, way), code=code).stdout == "out\n"
    assert (count(place), count(place, "open")) == (3000, 1)
    report = place.report()
    if code < 0:
        assert not report["capture"]["complete"]
        assert "crashed or was killed" in warnings_of(report)
    wait_until_spool_is_removed(place)


@each_way
def test_both_sides_of_an_exec_are_recorded(place, way):
    source = "work(100)\nif len(sys.argv) == 1: os.execv(sys.executable, ['py', __file__, 'again'])"
    place.execute(*command_for(place, source, way))
    assert count(place) == 200
    assert place.rows("SELECT ending FROM processes") == [("replaced",), ("exited",)]
    assert place.report()["capture"]["complete"]


@each_way
def test_a_killed_recorder_costs_no_event_and_doubles_none(place, way):
    process, _ = start(place, TWO_HALVES, way)
    folder = spool_folder(place)
    wait_until(lambda: count(place) == 3000)
    killed = wait_until(lambda: recorder_of(folder))
    os.kill(killed, signal.SIGKILL)
    go_on(process)
    if way == "run":
        wait_until(lambda: recorder_of(folder) not in (None, killed))
    assert finish(process, code=5)[0] == "done\n"
    assert (count(place), count(place, "open")) == (6000, 1)
    assert "the recorder was interrupted" in warnings_of(place.report())
    assert not folder.exists()


@pytest.mark.parametrize("with_recorder", [False, True])
def test_the_program_outlives_a_killed_launcher(place, with_recorder):
    launcher, _ = start(place, TWO_HALVES)
    folder = spool_folder(place)
    recorder = wait_until(lambda: recorder_of(folder))
    launcher.kill()
    launcher.wait()
    if with_recorder:
        os.kill(recorder, signal.SIGKILL)
    go_on(launcher)
    assert finish(launcher, code=-signal.SIGKILL)[0] == "done\n"
    wait_until(lambda: place.report()["capture"]["complete"])
    assert count(place) == 6000
    wait_until_spool_is_removed(place)
