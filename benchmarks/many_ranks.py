"""How the time and the memory of a job's analysis grow with its ranks, on threads and on Dask."""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import gapscope
from make_job import write_job
from measuring import measure, spread

ROUNDS = 3
WORKERS = 2


def peak_mb() -> float:
    """Unlike getrusage, this does not carry over from the process that started us."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def on_cluster(folder: Path, expected: object) -> tuple[float, float]:
    """The seconds taken, and how far the hungriest worker grew beyond its imports."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster) as client:
        client.run(lambda: gapscope.__version__)
        idle_mb = client.run(peak_mb)
        start = time.perf_counter()
        job = gapscope.load_job(folder, client=client)
        wall_s = time.perf_counter() - start
        if job.report != expected:
            raise RuntimeError("the cluster's report differs from that of the threads")
        return wall_s, max(mb - idle_mb[worker] for worker, mb in client.run(peak_mb).items())


def compare(scratch: Path, sizes: list[int], steps: int) -> None:
    for ranks in sizes:
        write_job(scratch / str(ranks), ranks, steps)
    cases = [(ranks, threads) for ranks in sizes for threads in (1, WORKERS)]
    rounds = [
        {
            (ranks, threads): measure(
                *("gapscope", "report", scratch / str(ranks), "--format", "json"),
                env={"GAPSCOPE_THREADS": str(threads)},
            )
            for ranks, threads in cases
        }
        for _ in range(ROUNDS)
    ]
    for ranks, threads in cases:
        runs = [each[ranks, threads] for each in rounds]
        each_ms = spread((1000 * run.wall_s / ranks for run in runs), ".1f")
        print(f"{ranks} ranks, {threads} threads: {each_ms} ms a rank")
    for ranks in sizes:
        report = json.loads(rounds[0][ranks, 1].stdout)
        first = report["findings"][0]
        if (first.get("ranks"), first["line"]) != ([ranks - 2], 7):
            raise RuntimeError(f"the late rank was not found: {first}")
        wall_s, worker_mb = on_cluster(scratch / str(ranks), report)
        files = [bytes(path) for path in (scratch / str(ranks)).iterdir()]
        summary_kb = len(gapscope._native.call("summarize", files[0]).texts()[0]) / 1000
        print(
            f"{ranks} ranks on Dask: {1000 * wall_s / ranks:.1f} ms a rank, "
            f"{worker_mb:.0f} MB a worker, {summary_kb:.0f} kB a summary"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[16, 64, 256])
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary), arguments.ranks, arguments.steps)
