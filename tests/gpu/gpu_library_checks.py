"""Checks on the programs of library_cases.py."""

from gpu_checks import describe
from gpu_machine import require

LIBRARIES = {
    "trainer": ("transformers", "accelerate"),
    "generation": ("transformers",),
    "images": ("lightning", "torchvision"),
    "flax": ("flax", "optax"),
}


def record_library(machine, seen, case, seconds, **variables):
    require(*LIBRARIES[case])
    command = machine.python("torch", case, str(seconds), script="library_cases.py")
    run = machine.record(command, **variables)
    describe(run, seen)
    assert run.kernels > 0, "no kernel was recorded"
    return run


def survives_a_window(machine, seen, case):
    run = record_library(machine, seen, case, 7, GAPSCOPE_CUDA="window")
    assert run.report["totals"]["devices"], "a late start did not learn the GPU's name"


def a_window_explains_the_same(machine, seen, case):
    # By default only optimizer steps get a window.
    word, seconds = ("", 6) if case == "trainer" else ("window", 2)
    whole = record_library(
        machine, seen.setdefault("whole", {}), case, seconds, GAPSCOPE_CUDA="whole"
    )
    window = record_library(machine, seen.setdefault("window", {}), case, 6, GAPSCOPE_CUDA=word)
    for run in (whole, window):
        assert abs(run.report["steps"]["median_ns"] / 1e9 / run.result - 1) < 0.1
    causes = [max(seen[way]["shares"], key=seen[way]["shares"].get) for way in ("whole", "window")]
    assert causes[0] == causes[1]
    assert all(each["shares"]["unattributed"] < 0.1 for each in seen.values())
