"""What the NumPy workloads share."""

import argparse
from importlib.metadata import version

from timing import Framework, fail


def start_numpy(options: argparse.Namespace) -> Framework:
    if options.device != "cpu":
        fail("NumPy runs on the CPU only; use --device cpu.")
    return Framework({name: version(name) for name in ("numpy", "autograd")}, wait=lambda _: None)
