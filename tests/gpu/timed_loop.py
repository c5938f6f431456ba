import os
import time
from itertools import pairwise
from statistics import median

SECONDS = float(os.environ.get("LOOP_SECONDS", "2"))


def seconds_a_step(step):
    """The median, after a few steps to warm up."""
    for _ in range(5):
        step()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < SECONDS:
        step()
        marks.append(time.perf_counter())
    return median(end - start for start, end in pairwise(marks))
