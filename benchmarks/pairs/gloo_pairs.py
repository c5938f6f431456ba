"""One of two gloo ranks that train a DDP model, with a cause of lateness and with it evened out.

Usage: python gloo_pairs.py RENDEZVOUS_FILE RANK (--record CASE | --measure)
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

BLOCK_STEPS = 20
ROUNDS = 7


def spin(count: int) -> int:
    return sum(number * number for number in range(count))


def train(rows: int = 256) -> None:
    optimizer.zero_grad()
    model(data[:rows]).square().mean().backward()
    optimizer.step()


def short_sleep(step: int, slow: bool) -> None:
    if slow and rank == 1:
        time.sleep(0.003)
    train()


def long_sleep(step: int, slow: bool) -> None:
    if slow and rank == 1:
        time.sleep(0.02)
    train()


def more_python(step: int, slow: bool) -> None:
    spin(200_000 if slow and rank == 0 else 50_000)
    train()


def larger_batch(step: int, slow: bool) -> None:
    train(768 if slow and rank == 1 else 256)


def rare_stall(step: int, slow: bool) -> None:
    train()
    if slow and rank == 0 and step % 10 == 4:
        time.sleep(0.08)


def in_turns(step: int, slow: bool) -> None:
    time.sleep(0.016 * (step % 2 == rank) if slow else 0.008)
    train()


CASES = {
    case.__name__: case
    for case in (short_sleep, long_sleep, more_python, larger_batch, rare_stall, in_turns)
}


def block_s(case: Callable[[int, bool], None], slow: bool) -> float:
    start = time.perf_counter()
    for step in range(BLOCK_STEPS):
        case(step, slow)
    return time.perf_counter() - start


def saving(case: Callable[[int, bool], None]) -> float:
    return statistics.median(1 - block_s(case, False) / block_s(case, True) for _ in range(ROUNDS))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rendezvous")
parser.add_argument("rank", type=int)
parser.add_argument("--record", choices=CASES)
parser.add_argument("--measure", action="store_true")
options = parser.parse_args()
rank = options.rank
dist.init_process_group("gloo", f"file://{options.rendezvous}", world_size=2, rank=rank)
layers = [torch.nn.Linear(384, 384) for _ in range(4)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers), bucket_cap_mb=1)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
data = torch.randn(768, 384)
if options.measure:
    print(json.dumps({name: saving(case) for name, case in CASES.items()}))
else:
    for _ in range(ROUNDS):
        block_s(CASES[options.record], True)
dist.destroy_process_group()
