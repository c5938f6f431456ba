"""What a CUDA program's trace holds when nothing goes wrong."""

import json
import shutil
import subprocess
import sys
import time

import pytest

import running_job
from cuda_support import (
    CUPTI,
    DRIVER,
    OLD_CUPTI,
    WORKLOAD,
    Trace,
    has_samples,
    marked_lines,
    record,
    run,
    running,
)
from product import BUILD, COLLECTOR, ROOT, wait_until

SOURCE = ROOT / "tests/cuda/programs/workload.cpp"
LINES = marked_lines(SOURCE)


@pytest.fixture(scope="module", params=["launcher", "bare"])
def trace(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("cuda"), [WORKLOAD], bare=request.param == "bare")


def test_all_work_arrives(trace):
    assert (trace.process.returncode, trace.process.stdout) == (7, "sum 190\n")
    totals = trace.report["totals"]
    assert totals["kernels"] == {"count": 100, "duration_ns": 20 * (2_000_000 + 4 * 5_000)}
    assert totals["memcpy"] == {"DtoH": {"count": 20, "duration_ns": 40_000, "bytes": 80}}
    assert totals["memsets"]["count"] == 20
    assert totals["devices"]["0"]["name"] == "stand-in, not a GPU"
    assert trace.warnings == ""
    assert trace.report["capture"]["dropped"] == 0


def test_work_is_described(trace):
    rows = "SELECT DISTINCT {} FROM event_details WHERE {}".format
    [(attributes,)] = trace.rows(rows("attributes", "name = 'scale(float*, int)'"))
    assert json.loads(attributes) == {"grid": [4, 2, 1], "block": [128, 1, 1]}
    assert trace.rows(rows("direction, host_memory", "kind = 'copy'")) == [("DtoH", "pageable")]
    assert len(trace.rows(rows("attributes", "name = 'graph_node'"))) == 3
    assert trace.rows(rows("name", "role = 'profiler'")) == [("CUPTI overhead",)]
    assert trace.rows(rows("name", "name = 'cudaGetDevice'")) == []
    assert trace.rows(
        "SELECT syncs.kind, number, count(*) FROM syncs JOIN tracks ON tracks.id = stream"
    ) == [("stream", 7, 20)]


def test_times_are_on_the_monotonic_clock(trace):
    [(start_ns, end_ns)] = trace.rows("SELECT start_ns, end_ns FROM processes")
    [(first_ns, last_ns)] = trace.rows("SELECT min(start_ns), max(start_ns) FROM events")
    assert start_ns < first_ns < last_ns < end_ns < time.monotonic_ns()


def test_every_call_has_its_line(trace):
    rows = trace.rows(
        "SELECT line, name, count(*), file, tid = pid FROM event_details"
        " WHERE kind = 'api' AND role != 'allocation' GROUP BY 1, 2, 4, 5"
    )
    calls = {
        "scale": "cudaLaunchKernel",
        "spin": "cudaLaunchKernel",
        "memset": "cudaMemsetAsync",
        "graph": "cudaGraphLaunch",
        "copy": "cudaMemcpy",
        "sync": "cudaStreamSynchronize",
    }
    assert rows == [(LINES[mark], name, 20, str(SOURCE), 1) for mark, name in calls.items()]


def test_a_blocking_copy_is_charged_to_the_kernel_before_it(trace):
    """That no other call is blamed more is for test_h100_recordings.py to show."""
    copies = [wait for wait in trace.report["waits"] if wait["line"] == LINES["copy"]]
    assert all(wait["own_bytes"] == 4 and "cudaMemcpy" in wait["source"] for wait in copies)
    assert LINES["spin"] in {wait["launched_at"]["line"] for wait in copies}


@pytest.mark.slow
@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_lines_of_nvcc_launches(tmp_path, optimization):
    if shutil.which("nvcc") is None:
        pytest.skip("nvcc is not installed")
    source = ROOT / "tests/gpu/tiny_copy.cu"
    link = ["-cudart", "none", "-Xlinker", f"{DRIVER},-rpath={DRIVER.parent}"]
    subprocess.run(["nvcc", "-g", optimization, source, *link, "-o", tmp_path / "a"], check=True)
    rows = record(tmp_path, [tmp_path / "a"]).rows(
        "SELECT file, line, count(*) FROM event_details"
        " WHERE name IN ('cudaLaunchKernel', 'cudaMemcpy') GROUP BY 1, 2"
    )
    assert rows == [(str(source), line, 50) for line in marked_lines(source).values()]


def test_calls_from_python_get_its_line(tmp_path):
    script = tmp_path / "graphs.py"
    script.write_text(
        "import ctypes\n"
        f"cuda = ctypes.CDLL('{DRIVER}')\n"
        "cuda.cudaDeviceSynchronize()\n"
        "for _ in range(5):\n"
        "    cuda.cudaGraphLaunch(None, None)\n"
        "cuda.cudaDeviceSynchronize()\n"
    )
    for bare in (False, True):
        rows = record(tmp_path, [sys.executable, script], bare).rows(
            "SELECT file, line, count(*) FROM events WHERE name = 'cudaGraphLaunch' GROUP BY 1, 2"
        )
        assert rows == [(str(script), 5, 5)]


@pytest.mark.slow
def test_attach_records_the_gpu_only_if_asked_and_then_each_time(place):
    source = f"""
    import ctypes, time
    from prelude import goes_on
    cuda = ctypes.CDLL("{DRIVER}")
    while goes_on():
        cuda.cudaGraphLaunch(None, None)
        cuda.cudaDeviceSynchronize()
        time.sleep(0.002)
    """
    with running_job.running(place, source, env={"GAPSCOPE_CUPTI": CUPTI}) as job:
        report = job.attach_until("SELECT 1 FROM warnings WHERE message LIKE '%attach --gpu%'")
        assert report["totals"]["kernels"]["count"] == 0
        for _ in range(2):
            report = job.attach_until("SELECT 1 FROM events WHERE kind = 'kernel'", "--gpu")
            assert report["totals"]["kernels"]["count"] > 0
            assert not any("own profiler" in note for note in report["capture"]["warnings"])
            assert job.has("SELECT 1 FROM events WHERE name = 'cudaGraphLaunch' AND line = 5")
        job.finish()


@pytest.mark.slow
def test_attach_takes_cupti_out_of_a_job_without_graphs(place):
    source = f"""
    import ctypes, time
    from prelude import goes_on
    cuda, stand_in = ctypes.CDLL("{DRIVER}"), ctypes.CDLL("{CUPTI}")
    stages = [0]
    while goes_on():
        cuda.cudaDeviceSynchronize()
        stages += {{stand_in.stand_in_stage()}} - {{stages[-1]}}
        time.sleep(0.002)
    assert stages.count(3) == 2 and stages[-1] == 3, stages
    """
    with running_job.running(place, source, env={"GAPSCOPE_CUPTI": CUPTI}) as job:
        for _ in range(2):
            job.attach_until("SELECT 1 FROM devices WHERE name LIKE 'stand-in%'", "--gpu")
        job.finish()


def test_record_admits_that_it_misses_the_gpu(tmp_path):
    script = (
        "import ctypes, gapscope\n"
        f"with gapscope.record('{tmp_path}/trace.db', quiet=True):\n"
        f"    ctypes.CDLL('{DRIVER}').cudaGraphLaunch(None, None)\n"
    )
    assert (
        run([sys.executable, "-c", script], PYTHONPATH=BUILD / "lib/site-packages").returncode == 0
    )
    assert "record() does not record GPU work" in Trace(tmp_path / "trace.db").warnings


@pytest.mark.slow
def test_work_and_samples_arrive_while_a_program_without_python_runs(tmp_path):
    path = tmp_path / "live.db"
    with running(path, "idle") as launcher:
        wait_until(lambda: Trace(path).kernels >= 100 and has_samples(path))
        assert Trace(path).kernels == 100
        assert launcher.poll() is None


@pytest.mark.parametrize(
    ("words", "query", "count"),
    [
        ("off", "spans", 0),
        ("no-lines", "events WHERE line IS NOT NULL", 0),
        ("no-syncs", "syncs", 0),
        ("no-syncs,all-calls", "events WHERE name = 'cudaGetDevice'", 20),
        ("whole-graphs", "events WHERE name IN ('CUDA graph', 'graph_node')", 20),
        ("fast", "warnings WHERE message LIKE '%unknown word%fast'", 1),
    ],
)
def test_options(tmp_path, words, query, count):
    trace = record(tmp_path, [WORKLOAD], GAPSCOPE_CUDA=words)
    assert trace.rows(f"SELECT count(*) FROM {query}") == [(count,)]
    assert (trace.kernels == 0) == (words == "off")


def test_raw_buffers_can_be_saved(tmp_path):
    record(tmp_path, [WORKLOAD], GAPSCOPE_CUPTI_DUMP=tmp_path)
    raw = b"".join(path.read_bytes() for path in tmp_path.glob("*.cupti"))
    lines = [line for path in tmp_path.glob("*.names") for line in path.read_text().splitlines()]
    address = next(int(line.split()[0]) for line in lines if line.endswith(" _Z4spinv"))
    assert raw.count(address.to_bytes(8, "little")) == 20


def test_libcupti_is_found_beside_the_programs_packages(tmp_path):
    packages = tmp_path / "site-packages"
    (packages / "nvidia/cu13/lib").mkdir(parents=True)
    library = shutil.copy(CUPTI, packages / "nvidia/cu13/lib")
    shutil.copy(DRIVER, packages)
    trace = record(tmp_path, [WORKLOAD], GAPSCOPE_CUPTI=None, LD_LIBRARY_PATH=packages)
    assert trace.rows("SELECT value FROM metadata WHERE key = 'cupti_library'") == [(library,)]
    assert trace.kernels == 100


def test_a_loaded_libcupti_is_preferred(tmp_path):
    trace = record(tmp_path, [WORKLOAD], GAPSCOPE_CUPTI=None, LD_PRELOAD=OLD_CUPTI)
    [(library,)] = trace.rows("SELECT value FROM metadata WHERE key = 'cupti_library'")
    assert library == str(OLD_CUPTI)


def test_the_collector_stays_inert_without_cuda(tmp_path):
    script = "echo $CUDA_INJECTION64_PATH $NVTX_INJECTION64_PATH; ls /proc/$$/task | wc -l"
    shell = run(["sh", "-c", script], LD_PRELOAD=COLLECTOR, GAPSCOPE_OUTPUT=tmp_path / "trace.db")
    assert shell.stdout.split() == [str(COLLECTOR), str(COLLECTOR), "1"]
    assert list(tmp_path.iterdir()) == []
