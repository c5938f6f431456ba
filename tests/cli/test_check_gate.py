"""Heads that are far worse than their base, in ways that a mean step does not show."""

import json
import shlex
import time

import pytest

from product import PACKAGES, PYTHON

# It mostly sleeps, so that a loaded machine changes its times little.
PROGRAM = """
    import os, sys, time, gapscope
    fault = sys.argv[1]
    def hang_if(name):
        if fault == name:
            time.sleep(6000)  # hangs
    if fault == "exits" or (fault == "resumes" and os.path.exists("done")):
        sys.exit()
    hang_if("hangs_first")
    for step in range(10**6 if fault == "crawls" else 20):
        time.sleep(0.5 if fault == "crawls" else 0.002)
        gapscope.step()
        if fault == "exits_early" and step == 1:
            sys.exit()
        if fault == "slow_first" and step < 6:
            time.sleep(0.15)
        if step == 10:
            hang_if("hangs_midway")
    time.sleep(0.5 if fault == "slow_later" else 0.02)  # later
    hang_if("hangs_last")
    if fault == "resumes":
        open("done", "w").close()
"""


def command(fault="none"):
    return f"{shlex.quote(PYTHON)} -S program.py {fault}"


@pytest.fixture
def check(place):
    place.write(PROGRAM)
    place.env["PYTHONPATH"] = str(PACKAGES)

    def run(*arguments, code, threshold="50%"):
        done = place.gapscope(
            "check", "--threshold", threshold, "-f", "json", *arguments, code=code
        )
        return done.stderr if code == 2 else json.loads(done.stdout)

    return run


def time_for(place, runs, command):
    """A --time-limit that holds this many recorded runs, at the machine's present speed."""
    began = time.monotonic()
    place.gapscope("run", "-o", place.trace, "bash", "-c", command)
    return "--time-limit", f"{max(2, runs * (time.monotonic() - began)):.1f}s"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["hangs_first", "hangs_midway", "hangs_last", "crawls"])
def test_a_head_that_outlasts_the_time_limit_is_a_regression(place, check, fault):
    result = check(
        "--base", command(), "--head", command(fault), *time_for(place, 12, command()), code=1
    )
    assert "had not ended" in result["summary"]
    assert result["slowdown"] == pytest.approx(
        result["head"]["typical_ns"] / result["base"]["typical_ns"] - 1
    )
    if fault != "crawls":
        assert result["unfinished"]["line"] == place.line_with("# hangs")


@pytest.mark.slow
def test_a_head_that_hangs_only_when_it_is_timed_is_a_regression(place, check):
    busy = "for ((i = 0; i < 20000; i++)); do :; done"
    head = f"[ -e ran ] && sleep 6000; : >ran; {busy}"
    assert check("--base", busy, "--head", head, *time_for(place, 24, busy), code=1)["unfinished"]


@pytest.mark.slow
def test_sides_that_share_a_lock_are_not_taken_to_hang(place, check):
    place.write(
        """
        import fcntl, gapscope
        fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX)
        for _ in range(400):
            sum(range(30_000))
            gapscope.step()
        """
    )
    result = check("--base", command(), "--head", command(), threshold="900%", code=0)
    assert (result["verdict"], result["method"]) == ("no_regression", "one_at_a_time")


@pytest.mark.parametrize(("fault", "words"), [("exits", "no steps"), ("resumes", "a later one")])
def test_a_head_without_steps_is_an_error(check, fault, words):
    assert words in check("--base", command(), "--head", command(fault), code=2)


def test_a_head_that_ends_after_a_few_steps_is_an_error(place, check):
    place.write(PROGRAM.replace("0.002", '0.03 * (fault == "none")'))
    assert "after 1 step" in check("--base", command(), "--head", command("exits_early"), code=2)


def test_a_head_without_steps_by_design_is_compared_by_wall_time(check):
    result = check("--base", command(), "--head", "true", "--per", "wall", code=0)
    assert (result["verdict"], result["measure"]) == ("no_regression", "wall")


@pytest.mark.slow
def test_slower_work_after_the_main_loop_is_a_regression(place, check):
    result = check("--base", command(), "--head", command("slow_later"), code=1)
    assert result["scope"] == "after_start_up"
    assert result["cause"]["line"] == place.line_with("# later")


@pytest.mark.slow
def test_a_long_slow_warm_up_is_a_regression(check):
    assert check("--base", command(), "--head", command("slow_first"), code=1)["slowdown"] > 0.5


@pytest.mark.slow
def test_programs_in_a_row_are_each_judged_by_their_own_steps(place, check):
    place.write(
        """
        import sys, time, gapscope
        for _ in range(int(sys.argv[1])):
            time.sleep(float(sys.argv[2]))
            gapscope.step()
        """
    )

    def both(first, second):
        return f"{command(first)}; {command(second)}"

    base = ("--base", both("40 0.001", "4 0.04"), "--head")
    check(*base, both("400 0.001", "4 0.2"), code=1)
    check(*base, both("8 0.001", "4 0.04"), "--time-limit", "6s", code=0)


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [8, 16])  # within the warm-up, and beyond
def test_more_cheap_steps_do_not_hide_a_slower_loop(place, check, rounds):
    place.write(
        f"""
        import sys, time, gapscope
        is_head = sys.argv[1] == "head"
        for _ in range({rounds}):
            time.sleep(0.08 if is_head else 0.015)
            gapscope.step()
        for _ in range(300 if is_head else 20):
            time.sleep(0.001)
            gapscope.step()
        """
    )
    check("--base", command(), "--head", command("head"), code=1)


def test_a_crash_that_the_command_does_not_pass_on_is_an_error(place, check):
    place.write(
        PROGRAM.replace('hang_if("hangs_midway")', 'fault == "none" or os.kill(os.getpid(), 9)')
    )
    assert "crashed" in check("--base", command(), "--head", f"{command('dies')}; true", code=2)


@pytest.mark.slow
def test_a_stored_baseline_passes_none_of_them(place, check):
    place.gapscope("check", "--base", command(), "--save-baseline", "new.json")
    against = ("--baseline", "new.json", "--head")
    check(*against, command("hangs_midway"), *time_for(place, 12, command()), code=1)
    check(*against, command("exits"), code=2)
    assert check(*against, command("slow_later"), code=1)["scope"] == "after_start_up"

    # As the first release wrote it.
    baseline = json.loads((place.folder / "new.json").read_text())
    for run in (baseline["survey"], *baseline["runs"]):
        del run["other_work"], run["run_queue_ns"]
    place.write(json.dumps(baseline), "old.json")
    assert check("--baseline", "old.json", "--head", command("slow_later"), code=1)["lines"] == []
