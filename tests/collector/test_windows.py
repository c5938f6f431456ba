"""Programs with too many operators to record them all."""

import pytest

from marked_program import count

pytestmark = pytest.mark.slow

STEPS = 4000
PROGRAM = f"""
    import time, torch
    x = torch.ones(2)
    SET_UP
    for step in range({STEPS}):
        y = torch.randn(2)
        for _ in range(50):
            y = y * x + x
        if step == 3000:
            time.sleep(1)
        ENDING
"""


def record(place, set_up="", ending=""):
    # The budget grows with wall time, so only a tiny one is too small on any machine.
    source = PROGRAM.replace("SET_UP", set_up).replace("ENDING", ending)
    place.printed = place.run(source, flags=["--budget", "0.01%"]).stderr
    place.found = place.report()
    return place


@pytest.fixture(scope="module")
def unmarked(new_shared_place):
    return record(new_shared_place())


def test_a_dispatch_bound_program_is_recorded_in_windows(unmarked):
    report = unmarked.found
    assert 0 < count(unmarked, "aten::randn") < STEPS / 2
    assert 0 < report["capture"]["coverage"] < 0.5
    assert report["steps"]["estimated"]
    assert report["steps"]["count"] == pytest.approx(STEPS, rel=0.15)
    running_ns = report["steady_ns"] - report["ledger"]["wait"]
    assert report["ledger"]["framework_overhead"] > 0.6 * running_ns


def assert_the_sleep_is_explained(place):
    assert place.found["capture"]["coverage"] < 0.5
    listed = place.found["slow_steps"]["longest"]
    (slow,) = (step for step in listed if step["line"] == place.line_with("sleep"))
    assert slow["category"] == "wait" and slow["duration_ns"] > 0.8e9
    assert "rare slow step" in place.printed


def test_a_rare_slow_step_is_explained_though_its_bounds_were_not_seen(unmarked):
    assert_the_sleep_is_explained(unmarked)


def test_a_rare_slow_step_of_an_optimizer_is_explained_between_windows(place):
    set_up = "optimizer = torch.optim.SGD([torch.ones(4, requires_grad=True)], lr=0.1)"
    assert_the_sleep_is_explained(record(place, set_up, "optimizer.step()"))
