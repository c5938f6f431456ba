"""A launch-bound training loop: python window_case.py DEVICE SECONDS [graphs] [threads] [forks]

It prints its mean step, and the median one of each half second.
"""

import json
import os
import sys
import threading
import time
from statistics import median

import torch

from known_causes import DEVICE, small_mlp

seconds, *extra = sys.argv[2:]
learn = small_mlp(fixed=False)
replay = small_mlp(fixed=True) if "graphs" in extra else None
done = threading.Event()


def launch_beside():
    counter, count = torch.zeros((), device=DEVICE), 0
    while not done.wait(0.001):
        for _ in range(10):
            counter.add_(1)
        count += 10
    miscounts.append(counter.item() - count)


miscounts = []
threads = [threading.Thread(target=launch_beside) for _ in range(3 * ("threads" in extra))]
for _ in range(20):
    learn()
for thread in threads:
    thread.start()
stretches = []
while len(stretches) < 2 * float(seconds):
    times = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        loss = learn()
        if replay:
            replay()
        times.append(time.perf_counter() - start)
    stretches.append(times)
    if "forks" in extra:
        assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0
done.set()
for thread in threads:
    thread.join()
assert loss < 1 and miscounts == [0] * len(threads)
mean_s = sum(map(sum, stretches)) / sum(map(len, stretches))
print(json.dumps({"mean_s": mean_s, "medians_s": [median(times) for times in stretches]}))
