"""Sets a Python process of the program up for the trial."""

from contextlib import suppress

from . import loading, observer
from .order import ORDER
from .seeds import seed_all
from .steps import Steps


def _observer() -> Steps:
    if ORDER["mode"] == "survey":
        from . import survey, torch_survey

        surveyor = survey.Survey()
        torch_survey.watch(surveyor)
        return surveyor
    if ORDER["mode"] == "check":
        from . import results, torch_results

        keeper = results.Results()
        torch_results.watch(keeper)
        return keeper
    return Steps()


def start() -> None:
    loading.restart_if_script_is_replaced()
    # Should the memory run out faster than gapscope can see, the kernel is to pick the trial.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w", encoding="ascii") as file:
        file.write("1000")
    loading.install()
    seed_all()
    chosen = _observer()
    for method in "step", "callee", "assigned", "returned":
        setattr(observer, method, getattr(chosen, method, None))
