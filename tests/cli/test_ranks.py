"""Jobs of several ranks: real ones over gloo on loopback, and generated ones."""

import json
import socket
import subprocess
import sys

import pytest

from product import COLLECTOR, EXECUTABLE, PACKAGES, PYTHON, ROOT, TIMEOUT_S

SLEEP_NS = 40_000_000
STEPS = 20
HOST = socket.gethostname()
# Rank 1 sleeps until rank 0 has come, and then once more, so it is late on any machine.
BE_LATE = f"""
    import os, time
    def naps(rank, step):
        if rank == 0:
            open(f"came-{{step}}", "w").close()
        elif rank == 1:
            while not os.path.exists(f"came-{{step}}"):
                yield 0.005
            yield {SLEEP_NS / 1e9}
"""
# The tiny operators are too many to record them all. Rank 1 has few, so only its sleep can be late.
PROGRAM = f"""{BE_LATE}
    import contextlib, sys
    import torch, torch.distributed as dist
    rank, size = int(os.environ["JOB_RANK"]), int(os.environ["JOB_SIZE"])
    dist.init_process_group("gloo", f"file://{{os.getcwd()}}/meet", rank=rank, world_size=size)
    group = dist.new_group([0, 1]) if size > 2 else None
    x = torch.ones(8)
    profiler = torch.profiler.profile(with_stack=True) if "profile" in sys.argv else None
    with profiler or contextlib.nullcontext():
        for step in range({STEPS}):
            with torch.profiler.record_function("ProfilerStep#"):
                for _ in range(5 if profiler or rank == 1 else 2000):
                    x.add(1)
                for seconds in naps(rank, step):
                    time.sleep(seconds)
                if rank < 2:
                    dist.all_reduce(x, group=group)
            if rank == 2 and step == 15:
                os.kill(os.getpid(), 9)
    if profiler:
        profiler.export_chrome_trace(f"job/{{rank}}.json")
    dist.destroy_process_group()
"""


@pytest.fixture(autouse=True)
def loopback(place):
    place.env["GLOO_SOCKET_IFNAME"] = "lo"
    (place.folder / "job").mkdir()


def run_ranks(place, launchers, *arguments, codes=(0, 0), env=lambda rank: {}):
    program = place.write(PROGRAM)
    ranks = [
        place.start(
            *(*launcher, PYTHON, program, *arguments),
            env={"JOB_RANK": rank, "JOB_SIZE": len(launchers)} | env(rank),
        )
        for rank, launcher in enumerate(launchers)
    ]
    try:
        errors = [process.communicate(timeout=TIMEOUT_S)[1] for process in ranks]
    finally:
        for process in ranks:
            process.kill()
    assert tuple(process.returncode for process in ranks) == codes, errors


def assert_rank_1_sleeps(place, report):
    """By how much exactly is for tests/analyzers/job_test.cpp to show."""
    waiting, late = report["ranks"][:2]
    assert (waiting["rank"], late["rank"]) == (0, 1)
    finding = next(f for f in report["findings"] if f["kind"] == "late_rank")
    assert (finding["ranks"], finding["line"]) == ([1], place.line_with("time.sleep"))
    slept_ns = SLEEP_NS * late["steps"]["count"]
    assert late["late_ns"] > slept_ns / 2
    assert waiting["late_ns"] < late["late_ns"] / 4
    assert (
        waiting["ledger"]["communication"] >= waiting["communication"]["waiting_ns"] > slept_ns / 2
    )


@pytest.mark.slow
def test_torchrun_gives_one_trace_that_names_the_late_rank_and_line(place):
    source = f"""{BE_LATE}
    import torch, torch.distributed as dist
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range({STEPS}):
        loss = model(torch.ones(8, 64)).mean()
        for seconds in naps(dist.get_rank(), step):
            time.sleep(seconds)
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    done = place.run(source, interpreter=torchrun + address)
    assert "Rank 1 is late" in done.stderr
    report = place.report()
    assert_rank_1_sleeps(place, report)
    assert (len(report["ranks"]), report["job"]["world_size"]) == (2, 2)
    assert "blocking_io" not in [finding["kind"] for finding in report["findings"]]


@pytest.mark.slow
def test_hosts_whose_clocks_differ_are_aligned(place):
    shifted = ["unshare", "--time", "--monotonic", "5000", "--fork"]
    if subprocess.run(["env", *shifted, "true"], capture_output=True, check=False).returncode:
        pytest.skip("time namespaces are not allowed here")
    record = [EXECUTABLE, "run", "--budget", "0.01%", "-o"]
    run_ranks(place, [[*record, "job/a-%h.db"], [*shifted, *record, "job/b-%h.db"]])
    assert (place.folder / f"job/b-{HOST}.db").exists()
    report = place.report("job")
    assert_rank_1_sleeps(place, report)
    assert report["capture"]["coverage"] < 1
    late = report["ranks"][1]
    # The margin grows with the collectives' lengths, and so with the machine's load.
    shift_ns = 5000 * 10**9
    assert abs(late["clock_offset_ns"] + shift_ns) <= late["clock_margin_ns"] < shift_ns / 1000


@pytest.mark.slow
def test_preloaded_ranks_write_a_file_each_and_a_crashed_one_is_reported(place):
    def env(rank):
        return {"LD_PRELOAD": COLLECTOR, "GAPSCOPE_OUTPUT": "job/%r.db", "SLURM_PROCID": rank}

    run_ranks(place, [[]] * 3, codes=(0, 0, -9), env=env)
    report = place.report("job")
    assert sorted(path.name for path in (place.folder / "job").glob("*.db")) == [
        "0.db",
        "1.db",
        "2.db",
    ]
    assert not report["capture"]["complete"]
    assert any(w.startswith("rank 2 (") and "crashed" in w for w in report["capture"]["warnings"])
    assert_rank_1_sleeps(place, report)
    assert [(g["name"], g["ranks"]) for g in report["job"]["groups"]] == [("1", [0, 1])]

    (place.folder / "job/2.db").write_bytes(b"cut short")
    report = place.report("job")
    assert report["job"]["missing_ranks"] == [{"first": 2, "last": 2}]
    assert_rank_1_sleeps(place, report)


@pytest.mark.slow
def test_the_pytorch_profilers_files_name_the_late_rank(place):
    run_ranks(place, [[]] * 2, "profile")
    report = place.report("job")
    finding = next(f for f in report["findings"] if f["kind"] == "late_rank")
    assert finding["ranks"] == [1]
    assert report["ranks"][1]["late_ns"] > STEPS * SLEEP_NS / 2
    assert report["ranks"][0]["communication"]["waiting_ns"] > STEPS * SLEEP_NS / 2


def test_each_task_of_a_launcher_gets_a_default_name_of_its_own(place):
    place.gapscope("run", "true", env={"OMPI_COMM_WORLD_RANK": 3, "OMPI_COMM_WORLD_SIZE": 4})
    assert [path.name for path in place.folder.glob("*.db")] == ["gapscope-true-3.db"]


def make_job(place, folder, ranks):
    place.execute(
        sys.executable, ROOT / "benchmarks/make_job.py", folder, "--ranks", ranks, "--steps", 6
    )


@pytest.mark.slow
def test_threads_and_a_dask_cluster_give_the_same_report(place):
    make_job(place, "job", 20)
    place.write("a log", "job/log.txt")
    alone = place.gapscope("report", "job", "--format", "json", env={"GAPSCOPE_THREADS": 1}).stdout
    finding = json.loads(alone)["findings"][0]
    assert (finding["ranks"], finding["line"]) == ([18], 7)
    place.write(alone, "alone.json")
    check = """
        import os, distributed, gapscope, pytest
        if __name__ == "__main__":
            expected = open("alone.json").read()
            assert gapscope.load_job("job").render("json") == expected
            options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "."}
            with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
                client.run(os.chdir, "/")
                job = gapscope.load_job("job", client=client)
                done = client.run(lambda dask_worker: dask_worker.state.executed_count)
                assert sum(done.values()) == 21
                with pytest.raises(gapscope.InputError, match="job/log.txt"):
                    gapscope.load_job("job/rank0.json", "job/log.txt", client=client)
            assert job.render("json") == expected
            assert job.ranks.late_ns.idxmax() == 18
            assert gapscope.diff(job, "job").report["delta_ns"] == 0
    """
    env = {"PYTHONPATH": PACKAGES, "GAPSCOPE_THREADS": 4}
    place.execute(sys.executable, place.write(check, "check.py"), env=env)


def test_a_bad_number_of_threads_is_refused(place):
    make_job(place, "job", 2)
    done = place.gapscope("report", "job", env={"GAPSCOPE_THREADS": "many"}, code=2)
    assert "GAPSCOPE_THREADS" in done.stderr
