"""Recording only some steps. The stand-in ends the program if a rule of detaching is broken."""

import sys

import pytest

from cuda_support import CUPTI, DRIVER, PROGRAMS, marked_lines, record
from product import BUILD, ROOT

pytestmark = pytest.mark.slow

LOOP = ROOT / "tests/cuda/programs/launch_loop.py"
UNTOUCHED, TRACING, STOPPED, DETACHED = range(4)
LAUNCH_BOUND = "framework_overhead", ("launch_bound", marked_lines(LOOP)["launch"])


def loop(
    folder, stage, seconds, *extra, kernel="tiny", words="window", fault="costly", **variables
):
    command = [sys.executable, LOOP, DRIVER, CUPTI, kernel, str(stage), str(seconds), *extra]
    packages = BUILD / "lib/site-packages"
    variables |= {"GAPSCOPE_CUDA": words, "STAND_IN_FAULT": fault, "PYTHONPATH": packages}
    trace = record(folder, command, **variables)
    assert trace.process.returncode == 0, trace.process.stderr
    trace.steps, trace.stage, *trace.more = map(int, trace.process.stdout.split())
    return trace


def causes(trace):
    report = trace.report
    ledger = report["ledger"] | {"profiler": 0}
    findings = [(each["kind"], each["line"]) for each in report["findings"]]
    return max(ledger, key=ledger.get), findings[0]


@pytest.mark.parametrize("words", ["", "window"])
def test_a_window_gives_the_answer_of_a_whole_recording(tmp_path, words):
    windowed = loop(tmp_path, DETACHED, 0.3, words=words)
    assert windowed.rows("SELECT name FROM devices") == [("stand-in, not a GPU",)]
    steps = windowed.report["steps"]
    assert steps["count"] >= 5 and steps["outside_window"] >= 4
    assert steps["count"] + steps["outside_window"] + steps["warm_up"] == windowed.steps
    assert 100 * steps["count"] <= windowed.kernels < 100 * (windowed.steps - 4)
    assert f"the GPU was recorded in {steps['count']:,} of " in windowed.warnings
    assert "missing" not in windowed.warnings and windowed.report["capture"]["dropped"] == 0
    assert causes(windowed) == LAUNCH_BOUND


@pytest.mark.parametrize(
    "options",
    [{"words": "whole"}, {"words": "", "fault": "version-12.9"}, {"words": "", "WORLD_SIZE": 2}],
    ids=["asked", "untried release", "rank"],
)
def test_a_whole_recording(tmp_path, options):
    whole = loop(tmp_path, TRACING, 2.8, RANK=0, **options)
    assert whole.stage == TRACING and whole.report["steps"]["outside_window"] == 0
    assert "fault" in options or causes(whole) == LAUNCH_BOUND


def test_a_stall_that_comes_only_after_the_window_is_found(tmp_path):
    trace = loop(tmp_path, DETACHED, 1.5, "saves", words="")
    report = trace.report
    found = {each["kind"]: each for each in report["findings"]}
    assert found["blocking_io"]["line"] == marked_lines(LOOP)["save"]
    assert found["blocking_io"]["saving"] + found["launch_bound"]["saving"] < 1.05
    steps = report["steps"]
    all_ns = report["steady_ns"] * (1 + steps["outside_window"] / steps["count"])
    waited_ns = report["ledger"]["wait"] / report["steady_ns"] * all_ns
    assert waited_ns == pytest.approx(report["slow_steps"]["duration_ns"], rel=0.4)


def test_waiting_for_the_gpu_after_the_window_is_no_sleep(tmp_path):
    report = loop(tmp_path, DETACHED, 1, "heavier", words="").report
    assert "blocking_io" not in [each["kind"] for each in report["findings"]]
    assert report["ledger"]["unattributed"] > 5 * report["ledger"]["wait"]


def test_detaching_beside_threads_and_forks_leaves_cupti_to_the_program(tmp_path):
    extra = "threads", "forks", "profiler", PROGRAMS / "libown_profiler.so"
    trace = loop(tmp_path, DETACHED, 0.1, *extra, words="window,no-lines")
    assert trace.more[0] >= 100
    assert trace.rows("SELECT count(*) FROM events WHERE line AND kind = 'api'") == [(0,)]


def test_a_busy_gpu_is_recorded_to_the_end(tmp_path):
    trace = loop(tmp_path, TRACING, 2, kernel="spin")
    assert trace.stage == TRACING


def test_where_detaching_can_crash_cupti_is_only_switched_off(tmp_path):
    for trace in (
        loop(tmp_path, STOPPED, 0.3, "graphs", words=""),
        loop(tmp_path, STOPPED, 0.3, fault="version-12.1"),
    ):
        assert trace.stage == STOPPED and trace.report["steps"]["outside_window"] > 0
        assert "not detached" in trace.warnings


def test_a_delay_does_not_use_the_window_up(tmp_path):
    trace = loop(tmp_path, TRACING, 3.5, words="", GAPSCOPE_DELAY="3s")
    assert trace.stage == TRACING and trace.kernels > 100


def test_a_program_with_nothing_to_count_is_recorded_without_a_window(tmp_path):
    trace = loop(tmp_path, TRACING, 0.3, "unmarked")
    assert trace.stage == TRACING and trace.kernels >= 100


def test_a_program_that_ends_first_is_told_so(tmp_path):
    trace = loop(tmp_path, UNTOUCHED, 0)
    assert (trace.stage, trace.kernels) == (UNTOUCHED, 0)
    assert "leave `window` out" in trace.warnings


def test_a_profiler_that_comes_before_the_window_keeps_cupti(tmp_path):
    trace = loop(tmp_path, UNTOUCHED, 0, "profiler", PROGRAMS / "libown_profiler.so")
    assert trace.more == [100] and "own profiler" in trace.warnings
