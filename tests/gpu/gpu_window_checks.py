"""Checks of recording the GPU for only some steps: the first ones, or a later window."""

from statistics import median

MOST_OVERHEAD = 0.05
NEVER = 1 << 61
# Each several times, since what goes wrong is a race.
COMPANY = [f"{case}-{n}" for case in ("threads-forks", "graphs-threads-forks") for n in range(4)]


def loop(machine, seconds, *extra):
    return machine.python("torch", str(seconds), *extra, script="window_case.py")


def record_window(machine, command, seen, word=""):
    run = machine.record(command, GAPSCOPE_CUDA=word)
    seen.update(run.result, kernels=run.kernels, warnings=run.warnings, steps=run.report["steps"])
    [(window,)] = run.rows("SELECT value FROM metadata WHERE key LIKE 'gpu_window%'")
    assert int(window.split()[2]) < NEVER, "CUPTI was not detached"
    assert run.kernels > 0 and run.report["steps"]["outside_window"] > 0
    assert not any("missing" in warning for warning in run.warnings)
    return run


def detaching_gives_the_speed_back(machine, seen):
    medians = record_window(machine, loop(machine, 5), seen, "window").result["medians_s"]
    left = seen["cost left"] = median(medians[-4:]) / min(medians[:2]) - 1
    assert left <= MOST_OVERHEAD, f"steps stay {left:.0%} slower"


def detaching_beside(machine, seen, case):
    """A shared GPU is slow, so only a program with threads launches often enough to be left."""
    for word in ("", "window"):
        command = loop(machine, 5, *case.split("-"))
        run = record_window(machine, command, seen.setdefault(word or "default", {}), word)
        in_graphs = run.rows("SELECT 1 FROM event_details WHERE attributes LIKE '%\"graph\"%'")
        assert bool(in_graphs) == ("graphs" in case)


def a_window_in_a_minute_of_launches(machine, seen):
    # Two short runs stand around the long one, as a GPU's minutes are few.
    alone = [machine.run(loop(machine, 4)).result]
    run = record_window(machine, loop(machine, machine.load_s), seen)
    alone.append(machine.run(loop(machine, 4)).result)
    cost = seen["cost"] = run.result["mean_s"] / median(each["mean_s"] for each in alone) - 1
    step_s = median(step for each in alone for step in each["medians_s"])
    error = seen["error of the step"] = run.report["steps"]["median_ns"] / 1e9 / step_s - 1
    assert cost <= MOST_OVERHEAD and abs(error) <= MOST_OVERHEAD
