"""Times a loop of launches before and after it is attached to.

python attach_case.py DEVICE COMMAND... gives the command this process's number as its last word.
"""

import json
import os
import subprocess
import sys

import torch

from timed_loop import seconds_a_step

device, *command = sys.argv[1:]
start = torch.ones(64, device=device)


def step():
    values = start
    for _ in range(100):
        values = values + 1
    assert values.sum().item() == 64 * 101


times = [seconds_a_step(step)]
for _ in range(2):
    with subprocess.Popen([*command, str(os.getpid())], stdout=sys.stderr) as attach:
        while attach.poll() is None:
            step()
    assert attach.returncode == 0
    times.append(seconds_a_step(step))
print(json.dumps(times))
