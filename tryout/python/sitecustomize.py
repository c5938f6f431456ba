"""Python imports this as it starts, since a trial has this folder on its PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    spec = importlib.machinery.PathFinder.find_spec(__name__, [p for p in sys.path if p != here])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_run_the_one_that_this_hides()
# The program may start tools that have an older Python of their own.
if "GAPSCOPE_TRIAL" in os.environ and sys.hexversion >= 0x030A0000:
    from gapscope_trial.start import start

    start()
