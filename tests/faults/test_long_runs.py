"""--max-size, --delay, --duration, pauses, and reading a trace while it is written."""

import os
import signal
import time
from itertools import pairwise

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
    warnings_of,
)
from product import PYTHON, share, top_line, wait_until

SECOND_NS = 10**9


def limited(place, source, way, **limits):
    if way == "run":
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in limits.items()]
        return place.execute(*command_for(place, source, way, flags))
    variables = {f"GAPSCOPE_{name.upper()}": value for name, value in limits.items()}
    return place.execute(*command_for(place, source, way), env=variables)


@each_way
def test_steps_and_ledger_go_on_past_the_size_limit(place, way):
    source = """
        work(1)
        start = time.monotonic_ns()
        work(60_000, numbers=10)
        middle = time.monotonic_ns()
        for _ in range(20):
            time.sleep(0.025)  # late
            gapscope.step()
        print(time.monotonic_ns() - start, time.monotonic_ns() - middle)
    """
    all_ns, asleep_ns = map(int, limited(place, source, way, max_size="1MB").stdout.split())
    report = place.report()
    assert place.trace.stat().st_size <= 1_000_000
    assert 1000 < count(place) < 30_000
    assert report["steps"]["count"] == pytest.approx(60_020, abs=25)
    assert report["steady_ns"] == pytest.approx(all_ns, rel=0.1)
    assert top_line(report, "wait") == place.line_with("# late")
    assert report["capture"]["thinned_ns"] >= asleep_ns - 0.1 * SECOND_NS
    assert report["capture"]["complete"]
    assert "--max-size of 1" in warnings_of(report)
    assert place.rows("PRAGMA user_version") == [(2,)]
    place.gapscope("import", place.trace, "-o", "copy.db")
    assert place.report("copy.db") == report


def test_a_new_recorder_goes_on_with_a_full_trace(place):
    source = "work(30_000, numbers=10); wait_for_test(); work(30_000, numbers=10); wait_for_test()"
    process, _ = start(place, source, flags=["--max-size", "1MB"])
    wait_until(lambda: "--max-size" in warnings_of(place.report()))
    folder = spool_folder(place)
    os.kill(wait_until(lambda: recorder_of(folder)), signal.SIGKILL)
    go_on(process)
    finish(process)
    report = place.report()
    assert 30_000 + count(place) - 25 <= report["steps"]["count"] <= 60_000
    assert "the recorder was interrupted" in warnings_of(report)
    assert place.trace.stat().st_size <= 1_000_000


@pytest.mark.slow
@each_way
def test_delay_and_duration_bound_the_recording_and_not_the_program(place, way):
    source = """
        step_times = [time.monotonic_ns()]
        work(1)
        last_ns = time.monotonic_ns() + 2.1e9
        while step_times[-1] < last_ns:
            time.sleep(0.02)
            step_times.append(time.monotonic_ns())
            work(1)
        print(*step_times, time.monotonic_ns())
    """
    launched_ns = time.monotonic_ns()
    done = limited(place, source, way, delay="1s", duration="1000ms")
    [(from_ns, until_ns)] = place.rows(
        """SELECT start_ns + duration_ns, value + 0 FROM event_details, metadata
           WHERE name = 'gapscope: paused' AND key = 'paused_since_ns'"""
    )
    tick_ns = SECOND_NS // os.sysconf("SC_CLK_TCK")  # to which the kernel dates a process
    assert from_ns >= launched_ns - tick_ns + SECOND_NS and until_ns == from_ns + SECOND_NS
    steps = list(pairwise(map(int, done.stdout.split())))
    inside = sum(from_ns <= start_ns and end_ns <= until_ns for start_ns, end_ns in steps)
    assert 0 < inside <= count(place) <= inside + 2
    report = place.report()
    assert 0 < report["steady_ns"] <= SECOND_NS < report["capture"]["paused_ns"]
    assert top_line(report, "wait") == place.line_with("time.sleep")
    assert "was not recorded" in warnings_of(report)


def test_a_run_that_ends_before_its_delay_says_so(place):
    limited(place, "work(100)", "run", delay="1h")
    report = place.report()
    assert (count(place), report["steady_ns"]) == (0, 0)
    assert "was not recorded, by --delay" in warnings_of(report)


@pytest.mark.slow
@each_way
def test_paused_time_is_in_no_step(place, way):
    source = """
        for _ in range(6):
            work(50, numbers=100_000)
            with gapscope.paused(), gapscope.paused():
                work(5, "hidden")
                time.sleep(0.1)
    """
    place.execute(*command_for(place, source, way))
    assert (count(place), count(place, "hidden")) == (300, 0)
    report = place.report()
    assert 6 * 39 <= report["steps"]["count"] <= 6 * 49
    assert share(report, "wait") < 0.1
    assert report["capture"]["paused_ns"] > 0.6 * SECOND_NS
    assert " paused" in place.gapscope("report", place.trace).stdout


def test_a_block_ends_only_its_own_pause(place):
    source = """
        gapscope.pause()
        with gapscope.paused():
            pass
        work(50, "hidden")
        gapscope.resume()
        work(40)
    """
    place.execute(*command_for(place, source))
    assert (count(place), count(place, "hidden")) == (40, 0)


@pytest.mark.slow
def test_a_slow_step_after_a_pause_is_dated_from_the_start_and_the_exit_is_no_work(place):
    source = """
        with gapscope.paused():
            time.sleep(1)
        work(100)
        time.sleep(0.3)
        work(100)
        with gapscope.paused():
            pass
    """
    place.execute(*command_for(place, source))
    report = place.report()
    assert report["slow_steps"]["longest"][0]["since_start_ns"] > SECOND_NS
    assert "after its last step" not in warnings_of(report)


def test_a_senseless_variable_is_named_and_troubles_only_run(place):
    senseless = {"GAPSCOPE_DELAY": "soon"}
    assert "libgapscope" in place.gapscope("lib", env=senseless).stdout
    assert "GAPSCOPE_DELAY: " in place.gapscope("run", "true", env=senseless, code=2).stderr


@pytest.mark.slow
def test_operators_and_their_tensors_are_whole_between_pauses(place):
    source = """
        import torch
        x = torch.ones(8)
        gapscope.pause()
        for _ in range(3):
            x.cosh()
            gapscope.resume()
            for _ in range(5000):
                x.sinh().tanh()
            gapscope.pause()
    """
    place.execute(*command_for(place, source, flags=["--full"]))
    assert [count(place, f"aten::{name}") for name in ("tanh", "cosh")] == [15_000, 0]
    edges = """SELECT a.name, count(*) FROM tensor_edges JOIN event_details a ON a.id = producer
               JOIN event_details b ON b.id = consumer WHERE b.name = 'aten::tanh' GROUP BY 1"""
    assert place.rows(edges) == [("aten::sinh", 15_000)]
    steps = place.report()["steps"]
    assert steps["source"] == "period"
    assert 14_960 <= steps["count"] < 15_000


def test_pausing_does_nothing_without_a_recording_and_ends_with_one(place):
    source = """
        gapscope.pause()
        for _ in range(2):
            with gapscope.record("run.db", quiet=True):
                work(50)
                gapscope.pause()
                work(50)
    """
    place.execute(PYTHON, command_for(place, source)[-1])
    assert count(place) == 50


@each_way
def test_the_commands_pause_a_run_that_can_be_read_meanwhile(place, way):
    source = "for name in 'abc': work(300, name); wait_for_test()"
    process, _ = start(place, source, way)
    wait_until(lambda: count(place, "a") == 300)
    place.gapscope("pause", place.trace)
    go_on(process)
    wait_until(lambda: place.report()["capture"]["paused_ns"] > 0)
    live = place.report()
    assert 289 <= live["steps"]["count"] <= 299
    assert not live["capture"]["complete"]
    assert "still running" in warnings_of(live)
    place.gapscope("resume", place.trace)
    go_on(process)
    finish(process)
    assert [count(place, name) for name in "abc"] == [300, 0, 300]
    assert 578 <= place.report()["steps"]["count"] <= 598
    assert "is not being recorded" in place.gapscope("pause", place.trace, code=2).stderr


@pytest.mark.slow
def test_reports_on_a_growing_trace_grow(place):
    source = """
        work(10); wait_for_test()
        while not os.path.exists("enough"):
            work(200, numbers=10)
            time.sleep(0.01)
    """
    process, _ = start(place, source)
    process.stdin.write("\n")
    process.stdin.flush()
    counts = []
    wait_until(lambda: counts.append(place.report()["steps"]["count"]) or len(set(counts)) > 3)
    place.write("", "enough")
    finish(process)
    assert counts == sorted(counts)
    assert [file.name for file in place.folder.glob("run.db*")] == ["run.db"]


@pytest.mark.parametrize(
    "flag",
    [
        "--max-size=10",
        "--max-size=2XB",
        "--delay=-1",
        "--delay=nan",
        "--duration=1e99h",
        "--duration=0",
    ],
)
def test_a_senseless_limit_is_refused(place, flag):
    done = place.gapscope("run", flag, "echo", "ran", code=2)
    assert (done.stdout, "give a " in done.stderr) == ("", True)


def test_a_senseless_variable_costs_a_preloaded_program_nothing(place):
    limited(place, "work(100)", "preload", delay="soon")
    assert count(place) == 100
    assert "GAPSCOPE_DELAY was ignored" in warnings_of(place.report())
