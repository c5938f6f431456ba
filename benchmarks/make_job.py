"""Writes a folder of PyTorch profiler traces of one data-parallel GPU job, a file for each rank.

Usage: python make_job.py FOLDER --ranks N [--steps N]

Hosts of eight ranks have clocks of their own. The last rank but one prepares its data for 5 ms.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

LAYERS = 24
BUCKETS = 4
LATE_US = 5000
EXCHANGE_US = 300
RANKS_A_HOST = 8


def event(category: str, name: str, start_us: float, duration_us: float, args: str = "") -> str:
    where = '"pid": 0, "tid": 7' if category == "kernel" else '"pid": 4242, "tid": 4242'
    return (
        f'{{"ph": "X", "cat": "{category}", "name": "{name}", {where}, '
        f'"ts": {start_us:.3f}, "dur": {duration_us:.3f}, "args": {{{args}}}}}'
    )


def events_of(rank: int, ranks: int, steps: int) -> Iterator[str]:
    shared, own = random.Random(0), random.Random(rank)
    now_us = 1e9 + 1e6 * random.Random(rank // RANKS_A_HOST).uniform(0, 100)
    group = f', "Process Group Name": "0", "Group size": {ranks}'
    launches, host_us = 0, now_us

    def run(
        operator: str, kernel: str, line: int, start_us: float, duration_us: float, args: str = ""
    ) -> Iterator[str]:
        nonlocal launches, host_us
        launches += 1
        link = f'"correlation": {launches}'
        yield event("cpu_op", operator, host_us, 15, f'"Call stack": "train.py({line}): step;"')
        yield event("cuda_runtime", "cudaLaunchKernel", host_us + 5, 5, link)
        yield event("kernel", kernel, start_us, duration_us, f'{link}, "device": 0{args}')
        host_us += 20

    for step in range(steps):
        began_us = host_us = now_us
        if rank == ranks - 2:
            yield event(
                "cpu_op", "aten::sort", now_us, LATE_US, '"Call stack": "train.py(7): step;"'
            )
            host_us += LATE_US
        device_us = host_us + 15
        now_us += LATE_US + 15
        for _ in range(BUCKETS):
            slowest_us = shared.uniform(200, 300)
            for _ in range(LAYERS // BUCKETS):
                duration_us = slowest_us - own.uniform(0, 2)
                yield from run("aten::mm", "sgemm", 10, device_us, duration_us)
                device_us += duration_us
                now_us += slowest_us
            now_us += EXCHANGE_US
            duration_us = now_us - own.uniform(0, 2) - device_us
            yield from run(
                "c10d::allreduce_", "ncclKernel_AllReduce", 12, device_us, duration_us, group
            )
            device_us = now_us
        now_us += 5
        yield event("cuda_runtime", "cudaDeviceSynchronize", host_us, now_us - host_us)
        yield event("user_annotation", f"ProfilerStep#{step}", began_us, now_us - began_us)


def write_job(folder: Path, ranks: int, steps: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(ranks):
        about = {
            "distributedInfo": {"rank": rank, "world_size": ranks},
            "host_name": f"node{rank // RANKS_A_HOST}",
        }
        events = ",\n".join(events_of(rank, ranks, steps))
        text = f'{json.dumps(about)[:-1]}, "traceEvents": [\n{events}\n]}}\n'
        (folder / f"rank{rank}.json").write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ranks", type=int, required=True)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    write_job(options.folder, options.ranks, options.steps)
