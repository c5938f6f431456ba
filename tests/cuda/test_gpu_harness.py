"""Keeps tests/gpu working until a GPU runs it. Nothing measured here is a GPU's result."""

import math
import os
import shutil
import sys

import pytest

import gpu_checks
import gpu_machine
import gpu_plan
from cuda_support import CUPTI, DRIVER, run
from product import BUILD, ROOT, TIMEOUT_S

pytestmark = pytest.mark.slow

needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="nvcc is not installed")


@pytest.fixture(scope="module")
def machine(new_shared_place):
    folder = new_shared_place().folder
    # The stand-in lacks most of the runtime, which the cases that run here never call.
    link = (
        f"{DRIVER},-rpath={DRIVER.parent},-z,lazy,--export-dynamic,--unresolved-symbols=ignore-all"
    )
    options = "-cudart", "none", "-Xlinker", link
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAPSCOPE_CUPTI", str(CUPTI))
        for limit in ("LONGEST_COMMAND_S", "LONGEST_NATIVE_COMMAND_S"):
            patch.setattr(gpu_machine, limit, TIMEOUT_S)
        yield gpu_machine.Machine(BUILD, folder, math.inf, "cpu", options, load_s=1)


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_run_refuses_a_machine_without_a_gpu():
    refusal = run([sys.executable, ROOT / "tests/gpu/run"])
    assert refusal.returncode == 2
    assert "needs an NVIDIA GPU" in refusal.stderr


def test_the_plan_has_each_check_once():
    names = [*gpu_plan.TOGETHER, *gpu_plan.ONE_BY_ONE]
    assert len(set(names)) == len(names)
    assert set(names) > {check.__name__ for check in gpu_checks.CHECKS}


def test_the_loop_for_windows_runs_beside_threads_and_forks(machine):
    command = machine.python("torch", "1", "threads", "forks", script="window_case.py")
    assert len(machine.run(command).result["medians_s"]) == 2


@needs_nvcc
@pytest.mark.parametrize(
    "check",
    [
        gpu_checks.tiny_copy_behind_a_long_kernel,
        gpu_checks.nested_driver_records,
        gpu_checks.endings_with_work_pending,
        gpu_checks.a_full_launch_queue,
        gpu_checks.threads_under_load,
    ],
    ids=lambda check: check.__name__,
)
def test_a_check_passes_on_the_stand_in(machine, check):
    seen = {}
    check(machine, seen)
    assert seen


def test_sac_from_pixels_is_recorded_with_its_steps_and_phases(machine):
    small = "--batch", 4, "--image-size", 21, "--width", 16, "--random-steps", 4
    (run,) = gpu_checks.record_sac(machine, {}, "sac_pixels", ["torch-naive"], *small).values()
    # The program's own clock and the trace's ranges tell the same story.
    [(count, mean_ns)] = run.rows(
        "SELECT count(*), avg(duration_ns) FROM (SELECT duration_ns FROM events"
        f" WHERE name = 'rendering' ORDER BY start_ns DESC LIMIT {gpu_checks.SAC_STEPS})"
    )
    assert count == gpu_checks.SAC_STEPS
    assert 0 < mean_ns <= run.result["phases_ns"]["rendering"]
    (rendering,) = (each for each in run.report["operators"] if each["name"] == "rendering")
    assert max(rendering["ledger"], key=rendering["ledger"].get) == "user_code"


@needs_nvcc
def test_the_injection_backtrace_names_the_driver(machine):
    seen = {}
    gpu_checks.describe_injection(machine, [machine.cuda("tiny_copy.cu")], seen)
    assert seen["cupti_library"] == str(CUPTI)
    assert any(DRIVER.name in frame for frame in seen["backtrace"])


@needs_nvcc
def test_a_check_fails_when_no_kernel_is_recorded(machine, monkeypatch):
    monkeypatch.setenv("GAPSCOPE_CUDA", "off")
    with pytest.raises(AssertionError):
        gpu_checks.tiny_copy_behind_a_long_kernel(machine, {})
