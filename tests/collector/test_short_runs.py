"""Runs and processes that are over before the budget has earned anything."""

import re
import shutil

import pytest

from marked_program import count
from product import COLLECTOR
from tour import with_prelude


@pytest.mark.slow
def test_a_short_run_has_its_operators(place):
    """With next to no budget, only the windows that every run gets can hold them."""
    source = """
        import gc, torch
        x = torch.ones(2)
        time.sleep(0.3)  # collections count against a window while operators are about
        for _ in range(40_000):
            gc.collect(0)
        time.sleep(0.05)
        x.sinh()
        for _ in range(200_000):
            x.cos()
        time.sleep(0.05)
        for _ in range(20):
            step()
            x.cosh()
            time.sleep(0.025)
    """
    place.run(with_prelude(source), flags=["--budget", "0.001%"])
    assert count(place, "aten::cos") < 200_000
    assert (count(place, "aten::sinh"), count(place, "aten::cosh") > 0) == (1, True)


def test_a_command_pays_for_no_search_and_no_other_library(place):
    if shutil.which("strace") is None:
        pytest.skip("strace is not installed")

    def opened(*variables):
        options = [f"-E{variable}" for variable in variables]
        calls = place.execute("strace", "-e", "trace=%file", *options, "true").stderr
        return set(re.findall(r'open\w*\([^"]*"([^"]*)"', calls))

    added = opened(f"LD_PRELOAD={COLLECTOR}", f"GAPSCOPE_SPOOL={place.folder}") - opened()
    assert added == {str(COLLECTOR), f"{place.folder}/start-ups"}


def test_the_stated_cost_holds_what_children_pay(place):
    source = """
        import os
        for _ in range(100):
            step()
            os.system("/bin/true; /bin/true; /bin/true")
    """
    place.run(with_prelude(source))
    least_ns = 4 * 50_000  # no system maps and relocates a library in less
    report = place.report()
    assert report["ledger"]["profiler"] > report["steps"]["count"] * least_ns


def test_a_program_that_forks_all_the_time_keeps_the_collectors_thread(place):
    source = """
        import os, sys
        step()
        threads = set()
        for _ in range(300):
            if os.fork() == 0:
                os._exit(0)
            os.wait()
            threads.update(os.listdir("/proc/self/task"))
        print(len(threads), sys.version_info >= (3, 12))
    """
    threads, warns_of_threads = place.run(with_prelude(source)).stdout.split()
    assert int(threads) < 150 or warns_of_threads == "True"
    assert place.rows("SELECT count(*) > 3 FROM thread_clocks") == [(1,)]
