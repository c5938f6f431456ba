"""Whatever CUPTI does, the program is unharmed, and the report admits what was lost."""

import signal
import sys

import pytest

from cuda_support import (
    BROKEN_CUPTI,
    CUPTI,
    DRIVER,
    OLD_CUPTI,
    WORKLOAD,
    Trace,
    has_samples,
    record,
    run,
    running,
)
from product import wait_until

UNHARMED = (7, "sum 190\n")


def outcome(process):
    return process.returncode, process.stdout


@pytest.mark.parametrize(
    ("fault", "kernels", "dropped", "warning"),
    [
        ("error-15", 0, 0, "cuptiSubscribe failed with error 15"),
        ("error-39", 0, 0, "another profiler is using CUPTI"),
        ("error-999", 0, 0, "cuptiSubscribe failed with error 999"),
        ("enable-fails", 0, 0, "cuptiActivityEnable failed"),
        ("version-14", 0, 0, "is not from CUDA 12 or 13"),
        ("unknown-kinds", 100, 0, "unknown kind were skipped (20 times)"),
        ("drops", 100, 20, "CUPTI dropped records (20 times)"),
        ("zero-times", 99, 1, "CUPTI had no time for an event"),
        ("clock-forward", 100, 0, "the system clock was set"),
        ("clock-back", 100, 0, "the system clock was set"),
        ("early-kernels", 100, 0, "1 device event began before the launch"),
        ("orphan-ids", 100, 0, "no launch is recorded for 1 device event"),
        ("null-names", 100, 0, "CUPTI gave no name for a kernel"),
    ],
)
def test_a_fault_shows_in_the_capture(tmp_path, fault, kernels, dropped, warning):
    trace = record(tmp_path, [WORKLOAD], STAND_IN_FAULT=fault)
    assert outcome(trace.process) == UNHARMED
    assert warning in trace.warnings
    assert (trace.kernels, trace.report["capture"]["dropped"]) == (kernels, dropped)
    assert trace.report["steady_ns"] < 1800e9  # no event was put an hour away


@pytest.mark.parametrize(
    "fault",
    [
        "larger-records",
        "concurrent",
        "empty-buffers",
        "late",
        "shuffled",
        "wrapped-ids",
        "duplicate-ids",
        "recycled-names",
        "version-12.1",
    ],
)
def test_an_oddity_loses_nothing(tmp_path, fault):
    trace = record(
        tmp_path,
        [WORKLOAD, "threads" if fault == "concurrent" else ""],
        STAND_IN_FAULT=fault,
        GAPSCOPE_CUPTI=OLD_CUPTI if fault == "version-12.1" else CUPTI,
    )
    assert outcome(trace.process) == UNHARMED
    assert trace.warnings == ""
    assert trace.rows(
        "SELECT work.name, count(*), count(DISTINCT call.line)"
        " FROM event_details AS work JOIN event_details AS call USING (correlation)"
        " WHERE work.kind = 'kernel' AND call.name LIKE 'cuda%' AND call.line GROUP BY 1"
    ) == [("graph_node", 60, 1), ("scale(float*, int)", 20, 1), ("spin()", 20, 1)]
    assert trace.rows("SELECT count(*) FROM events WHERE name = 'cudaGetDevice'") == [(0,)]
    [(spread,)] = trace.rows(
        "SELECT max(correlation) - min(correlation) FROM spans WHERE correlation"
    )
    assert spread < 200


def test_an_unreadable_buffer_keeps_its_start(tmp_path):
    trace = record(tmp_path, [WORKLOAD], STAND_IN_FAULT="unreadable-buffer")
    assert outcome(trace.process) == UNHARMED
    assert "could not be read to its end" in trace.warnings
    assert 0 < trace.kernels < 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "warning"),
    [
        (BROKEN_CUPTI, "lacks cuptiActivityFlushAll"),
        (CUPTI.with_name("absent.so"), "GAPSCOPE_CUPTI names no library"),
    ],
    ids=["broken", "absent"],
)
def test_without_a_usable_libcupti_the_host_is_recorded(tmp_path, library, warning):
    path = tmp_path / "trace.db"
    with running(path, "idle", GAPSCOPE_CUPTI=library) as launcher:
        wait_until(lambda: has_samples(path))
    assert launcher.returncode == 7
    assert warning in Trace(path).warnings


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("fatal-error", "fatal error 8: no room on the device\n"),
        ("wordless-fatal-error", "fatal error 8\n"),
    ],
)
def test_the_stand_ins_fatal_error_is_quoted_and_marks_the_end(tmp_path, fault, warning):
    trace = record(tmp_path, [WORKLOAD], STAND_IN_FAULT=fault)
    assert outcome(trace.process) == UNHARMED
    assert warning in trace.warnings and "CUPTI stopped after" in trace.warnings
    assert not trace.report["capture"]["complete"]
    assert 50 <= trace.kernels <= 60
    [(end_ns,)] = trace.rows("SELECT start_ns FROM events WHERE name LIKE '%GPU recording ends'")
    assert trace.rows(f"SELECT * FROM events WHERE kind = 'kernel' AND start_ns > {end_ns}") == []


@pytest.mark.slow
def test_the_stand_ins_hung_kernel_hides_nothing_and_a_slow_one_is_not_lost(tmp_path):
    """Both take seconds, so they run side by side."""
    path = tmp_path / "hanging.db"
    # With all calls, the queries keep adding to the buffer that is withheld.
    with running(path, "hanging", GAPSCOPE_CUDA="all-calls") as hanging:
        try:
            slow = record(tmp_path, [WORKLOAD, "slow"])
            wait_until(lambda: Trace(path).kernels >= 101)
        finally:
            hanging.terminate()
    assert Trace(path).kernels == 101
    assert "the last GPU work is missing" in Trace(path).warnings
    assert (slow.kernels, slow.report["capture"]["dropped"]) == (103, 0)
    assert slow.rows("SELECT count(*) FROM events WHERE name = 'cudaLaunchKernel'") == [(43,)]


@pytest.mark.parametrize(
    ("version", "words", "syncs", "warning"),
    [
        ("12.8", None, 0, "what a synchronization waits for is inferred"),
        ("12.9", None, 20, "what a wait for an event waits for is inferred"),
        ("12.8", "all-syncs", 20, ""),
        ("12.9", "all-syncs", 20, ""),
        ("12.8", "no-syncs", 0, ""),
    ],
)
def test_synchronizations_of_a_stand_in_that_times_events(tmp_path, version, words, syncs, warning):
    changes = {"STAND_IN_FAULT": f"version-{version}", "GAPSCOPE_CUDA": words}
    trace = record(tmp_path, [WORKLOAD], GAPSCOPE_CUPTI=OLD_CUPTI, **changes)
    assert trace.rows("SELECT count(*) FROM syncs") == [(syncs,)]
    assert warning in trace.warnings if warning else trace.warnings == ""
    assert ("timed on the device" in trace.process.stderr) == (words == "all-syncs")


@pytest.mark.slow
def test_a_hanging_flush_does_not_keep_the_program_from_ending(tmp_path):
    trace = record(tmp_path, [WORKLOAD], STAND_IN_FAULT="hanging-flush")
    assert outcome(trace.process) == UNHARMED
    assert "the last GPU work is missing" in trace.warnings


@pytest.mark.parametrize(
    ("ending", "warning"),
    [
        ("_exit", ""),
        ("fork", ""),
        ("unfinished", "unfinished at exit"),
        ("_Exit", "the last GPU work is missing"),
        ("terminated", "the last GPU work is missing"),
    ],
)
def test_endings(tmp_path, ending, warning):
    alone = run([WORKLOAD, ending])
    assert alone.returncode == (-signal.SIGTERM if ending == "terminated" else 7)
    trace = record(tmp_path, [WORKLOAD, ending], bare=True)
    assert outcome(trace.process) == outcome(alone)
    assert warning in trace.warnings if warning else trace.warnings == ""
    assert "missing" in warning or trace.kernels == 100


@pytest.mark.parametrize("profiler", ["subscribing-profiler", "registering-profiler"])
def test_the_programs_own_profiler_takes_over(tmp_path, profiler):
    trace = record(tmp_path, [WORKLOAD, profiler])
    assert outcome(trace.process) == (7, "own profiler saw 50 kernels\nsum 190\n")
    assert "the program started its own profiler" in trace.warnings
    assert trace.kernels == 50
    [(last,)] = trace.rows("SELECT name FROM events ORDER BY start_ns DESC LIMIT 1")
    assert last == "gapscope: GPU recording ends"


# Bindings that look CUPTI's functions up by hand, under the names of TensorFlow's and Triton's.
BINDINGS = f"""
import ctypes, sys
def start(*_):
    cupti = ctypes.CDLL("{CUPTI}")
    cupti.stand_in_expect_guest()
    print(cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None))
start_server = start
class ProfilerSession:
    def start(self, folder, options):
        if options.get("device_tracer_level", 1):
            start()
_pywrap_profiler = libproton = sys.modules[__name__]
"""
TF_PROFILER = "tensorflow.python.profiler.profiler_v2"


@pytest.mark.parametrize(
    ("module", "call", "takes_over"),
    [
        (TF_PROFILER, "ProfilerSession().start('logs', {})", True),
        (TF_PROFILER, "start_server(0)", True),
        (TF_PROFILER, "ProfilerSession().start('logs', {'device_tracer_level': 0})", False),
        ("triton.profiler.profile", "start('name', 'shadow', 'tree', 'cupti', '')", True),
    ],
)
def test_a_simulated_profiler_that_is_not_linked_takes_over(tmp_path, module, call, takes_over):
    path = tmp_path / f"{module.replace('.', '/')}.py"
    path.parent.mkdir(parents=True)
    path.write_text(BINDINGS)
    for package in path.relative_to(tmp_path).parents[:-1]:
        (tmp_path / package / "__init__.py").touch()
    launch = f"ctypes.CDLL('{DRIVER}').cudaGraphLaunch(None, None)"
    wait = f"ctypes.CDLL('{DRIVER}').cudaDeviceSynchronize()"
    script = f"import ctypes, {module}; {launch}; {wait}; {module}.{call}; {launch}; {wait}"
    trace = record(tmp_path, [sys.executable, "-c", script], PYTHONPATH=tmp_path)
    assert outcome(trace.process) == (0, "0\n" if takes_over else "")
    assert trace.kernels == (3 if takes_over else 6)
    assert ("the program started its own profiler" in trace.warnings) == takes_over


def test_a_profiler_that_came_first_keeps_cupti(tmp_path):
    trace = record(tmp_path, [WORKLOAD, "profiler-first"])
    assert outcome(trace.process) == (7, "own profiler saw 100 kernels\nsum 190\n")
    assert "the program's own profiler is using CUPTI" in trace.warnings


def test_another_tools_injection_is_left_alone(tmp_path):
    command = ["sh", "-c", f"echo $CUDA_INJECTION64_PATH; exec {WORKLOAD}"]
    trace = record(tmp_path, command, CUDA_INJECTION64_PATH=tmp_path / "libOtherTool.so")
    assert outcome(trace.process) == (7, f"{tmp_path}/libOtherTool.so\nsum 190\n")
    assert "has set CUDA_INJECTION64_PATH" in trace.warnings
    assert trace.kernels == 0


def test_a_main_thread_that_ends_alone_ends_the_process(tmp_path):
    trace = record(tmp_path, [WORKLOAD, "pthread_exit"])
    assert outcome(trace.process) == (0, "sum 190\n")
    assert trace.kernels == 100 and "after the main thread had ended" in trace.warnings
