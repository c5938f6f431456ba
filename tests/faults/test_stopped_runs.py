"""Time in which the program stands stopped is not the program's."""

import os
import signal
import time
from pathlib import Path

import pytest

from marked_program import command_for, finish, start, warnings_of
from product import wait_until

SECOND_NS = 10**9


def is_stopped(task):
    return ") T " in (task / "stat").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "number", "stop_s"), [("run", signal.SIGTSTP, 1.2), ("preload", signal.SIGSTOP, 0.7)]
)
def test_a_stop_is_in_no_step_and_is_named(place, way, number, stop_s):
    source = """
        work(30)
        with gapscope.range("stopped"):
            print(os.getpid(), flush=True)
            while not os.path.exists("continued"):
                pass
        time.sleep(0.05)
        work(30)
    """
    process, pid = start(place, source, way, preexec_fn=os.setpgrp)
    # The thread that notices stops is under way once it has read the clocks again.
    wait_until(lambda: len(place.rows("SELECT 1 FROM thread_clocks")) > 2)
    os.killpg(os.getpgid(pid), number)
    wait_until(lambda: all(map(is_stopped, Path(f"/proc/{pid}/task").iterdir())))
    time.sleep(stop_s)
    (place.folder / "continued").touch()
    os.killpg(os.getpgid(pid), signal.SIGCONT)
    finish(process)
    ((stopped_range_ns,),) = place.rows("SELECT duration_ns FROM events WHERE name = 'stopped'")
    ((all_ns,),) = place.rows(
        "SELECT max(start_ns + duration_ns) - min(start_ns) FROM events WHERE kind = 'range'"
    )
    report = place.report()
    assert report["steady_ns"] <= all_ns - stopped_range_ns
    assert report["capture"]["paused_ns"] > 0.8 * stop_s * SECOND_NS
    assert "the program was stopped for" in warnings_of(report)


def test_a_child_that_the_program_stops_takes_none_of_its_steps(place):
    source = """
        import signal
        work(1)
        if (child := os.fork()) == 0:
            with gapscope.range("helping"):
                for _ in range(3):  # one this short can slip by
                    time.sleep(0.05)
                    os.kill(os.getpid(), signal.SIGSTOP)
                time.sleep(0.05)
            os._exit(0)
        for _ in range(3):
            os.waitpid(child, os.WUNTRACED)
            for _ in range(25):
                time.sleep(0.004)
                work(1)
            os.kill(child, signal.SIGCONT)
        os.wait()
    """
    place.execute(*command_for(place, source))
    assert place.rows("SELECT count(*) FROM metadata WHERE key = 'stops'") == [(1,)]
    report = place.report()
    assert report["steps"]["count"] >= 64
    assert report["capture"]["paused_ns"] == 0
