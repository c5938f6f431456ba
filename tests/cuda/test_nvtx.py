"""NVTX through NVIDIA's own headers. Nothing here is a stand-in."""

import pytest

from cuda_support import PROGRAMS, record
from product import fewest_steps

RANGES = PROGRAMS / "nvtx_ranges"


@pytest.mark.parametrize("bare", [False, True], ids=["launcher", "bare"])
def test_ranges_arrive_whole(tmp_path, bare):
    trace = record(tmp_path, [RANGES], bare)
    assert (trace.process.returncode, trace.process.stdout) == (0, "0 1 1 0 -1")
    assert trace.rows(
        "SELECT name, json_extract(attributes, '$.domain'), count(*), count(DISTINCT tid),"
        " min(duration_ns) > 0 FROM event_details GROUP BY 1, 2"
    ) == [
        ("ended by another thread", None, 1, 1, 1),
        ("inner", None, 1, 1, 1),
        ("mark", None, 1, 1, 0),
        ("mix", "audio", 8000, 4, 1),
        ("outer", None, 1, 1, 1),
        ("solve", "physics", 8000, 4, 1),
        ("é€😀", "audio", 1, 1, 0),
        ("é€😀", "physics", 1, 1, 1),
    ]
    [(duration_ns,)] = trace.rows("SELECT duration_ns FROM events WHERE name LIKE 'ended%'")
    assert duration_ns >= 20e6
    # Each pop closed the range of its own domain, so ranges end in the order in which they began.
    assert trace.rows(
        "SELECT count(*) FROM (SELECT start_ns + duration_ns AS end_ns,"
        " lag(start_ns + duration_ns) OVER (PARTITION BY tid ORDER BY start_ns) AS earlier_ns"
        " FROM events WHERE name IN ('solve', 'mix')) WHERE end_ns < earlier_ns"
    ) == [(0,)]
    assert trace.report["capture"]["dropped"] == 0


def test_a_repeating_outermost_range_marks_steps(tmp_path):
    steps = record(tmp_path, [RANGES, "steps"]).report["steps"]
    assert steps["source"] == "period"
    assert fewest_steps(30) <= steps["count"] <= 30
    assert steps["median_ns"] >= 3e6


def test_a_program_that_forks_and_ends_with_pthread_exit(tmp_path):
    trace = record(tmp_path, [RANGES, "fork"])
    assert (trace.process.returncode, trace.process.stdout) == (0, "left")
    (parent, parents_pid), (child, childs_pid) = trace.rows(
        "SELECT name, pid FROM events ORDER BY start_ns"
    )
    assert (parent, child) == ("parent", "child")
    assert parents_pid != childs_pid


def test_another_tools_injection_is_left_alone(tmp_path):
    trace = record(tmp_path, [RANGES], NVTX_INJECTION64_PATH=tmp_path / "libOtherTool.so")
    assert trace.process.returncode == 0
    assert trace.rows("SELECT count(*) FROM events") == [(0,)]
    assert "has set NVTX_INJECTION64_PATH" in trace.warnings


def test_nvtx_can_be_left_alone(tmp_path):
    show = ["sh", "-c", "echo ${NVTX_INJECTION64_PATH:-unset}"]
    assert record(tmp_path, show, GAPSCOPE_CUDA="no-nvtx").process.stdout == "unset\n"
