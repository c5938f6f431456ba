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
    assert seen["shares"]["unattributed"] < 0.1
    return run


def survives_a_window(machine, seen, case):
    run = record_library(machine, seen, case, 7, GAPSCOPE_CUDA="window")
    assert run.report["steps"]["outside_window"] > 0


def a_window_explains_the_same(machine, seen, case):
    whole = record_library(machine, seen.setdefault("whole", {}), case, 2)
    window = record_library(machine, seen.setdefault("window", {}), case, 7, GAPSCOPE_CUDA="window")
    for run in (whole, window):
        assert abs(run.report["steps"]["median_ns"] / 1e9 / run.result - 1) < 0.1
    causes = [max(seen[way]["shares"], key=seen[way]["shares"].get) for way in ("whole", "window")]
    assert causes[0] == causes[1]
