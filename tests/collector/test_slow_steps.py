import pytest

PROGRAM = """
    import time, torch
    weight = torch.ones(4, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for step in range(3000):
        for _ in range(20):
            weight.detach().sin().cos()
        if step == 2000:
            time.sleep(1)
        {ending}
"""


@pytest.mark.parametrize("ending", ["optimizer.step()", "weight.sum()"], ids=["known", "unseen"])
def test_a_rare_slow_step_is_explained_between_windows(place, ending):
    printed = place.run(PROGRAM.format(ending=ending), flags=["--budget", "0.5%"]).stderr
    report = place.report()
    assert report["capture"]["coverage"] < 0.9
    slowest = report["slow_steps"]["longest"][0]
    assert (slowest["category"], slowest["line"]) == ("wait", place.line_with("sleep"))
    assert slowest["duration_ns"] > 0.8e9
    assert "rare slow step" in printed
