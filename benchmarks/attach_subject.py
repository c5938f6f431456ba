"""A program for attach_stress.py. It repeats one round until its input ends, and every round must
give the result of the first."""

import ctypes
import hashlib
import importlib
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any


def fork() -> object:
    if (child := os.fork()) == 0:
        os._exit(sum(range(1000)) % 251)
    return os.waitpid(child, 0)[1], subprocess.check_output(["echo", "spawned"])


def import_anew() -> object:
    names = "argparse", "csv", "difflib", "fractions", "statistics", "tarfile"
    for name in names:
        sys.modules.pop(name, None)
    modules = [importlib.import_module(name) for name in names]
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(ctypes.CDLL("libresolv.so.2")._handle))
    return [sorted(vars(module)) for module in modules]


def allocate() -> object:
    blocks = [bytes([size % 256]) * size for size in range(1, 400_000, 3001)]
    roots = sum(number**0.5 for number in range(20_000))
    return hashlib.sha256(b"".join(blocks)).digest(), roots


def sleep() -> object:
    start = time.monotonic()
    time.sleep(0.01)
    select.select([], [], [], 0.01)
    select.poll().poll(10)
    results = ctypes.CDLL(None).usleep(10_000), time.monotonic() - start >= 0.04
    alarms = []
    signal.signal(signal.SIGALRM, lambda *_: alarms.append(1))
    signal.setitimer(signal.ITIMER_REAL, 0.002)
    while not alarms:
        time.sleep(0.001)
    return results, alarms


def throw() -> object:
    import torch

    caught = []
    for _ in range(20):
        try:
            torch.ones(2, 3) @ torch.ones(2, 3)
        except RuntimeError as error:
            caught.append(str(error))
    return caught


def threads() -> object:
    with ThreadPoolExecutor(3) as pool:
        return list(
            pool.map(lambda size: hashlib.md5(b"x" * size).digest(), range(0, 10**6, 10**5))
        )


def train() -> object:
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Dropout(), torch.nn.GELU())
    optimizer = torch.optim.Adam(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(1024, 256))
    for (batch,) in torch.utils.data.DataLoader(data, 128, shuffle=True, num_workers=1):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return [parameter.sum().item() for parameter in model.parameters()]


@cache
def jitted() -> Any:
    import jax

    return jax.jit(lambda x: jax.numpy.tanh(x @ x.T) / 100)


def run_jax() -> object:
    import jax

    x = jax.random.normal(jax.random.key(0), (128, 128))
    for _ in range(100):
        x = jitted()(x) + 0.01
    return float(jax.jit(lambda y: y.sum())(x))


ROUNDS = {
    "fork": fork,
    "import": import_anew,
    "allocate": allocate,
    "sleep": sleep,
    "throw": throw,
    "threads": threads,
    "train": train,
    "jax": run_jax,
}


def main() -> None:
    one_round = ROUNDS[sys.argv[1]]
    first = one_round()
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        if one_round() != first:
            sys.exit("a round gave another result")
    print("right")


if __name__ == "__main__":
    main()
