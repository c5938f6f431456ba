"""The programs' options, their errors, and their steps under a recording."""

import json
import os

import pytest

from product import PYTHON
from reference_workloads import CATALOG, FOLDER, WORKLOADS, command_of

FLOOR = command_of("hmc", "cpp")
NUMPY_HMC = [PYTHON, *command_of("hmc", "numpy-autograd")]
SAC = [PYTHON, *command_of("sac", "jax-jit")]


def test_the_catalog_names_what_is_there():
    for workload in WORKLOADS.values():
        names = [variant["name"] for variant in workload["variant"]]
        assert len(set(names)) == len(names)
        for variant in workload["variant"]:
            assert (FOLDER / variant["program"]).is_file()
            assert set(variant.get("modules", [])) <= set(CATALOG["install"])
            assert variant.get("improves") in {None, *names} - {variant["name"]}


@pytest.mark.parametrize("command", [FLOOR, NUMPY_HMC], ids=["cpp", "python"])
def test_a_recording_has_just_the_timed_steps(place, command):
    done = place.gapscope("run", "-o", place.trace, *command, "--steps", 101)
    steps = place.report()["steps"]
    assert steps["source"] == "marks"
    assert 91 <= steps["count"] <= 101  # up to ten slow first steps count as start-up
    # Asking for more steps changes no value.
    shorter = place.execute(*command, "--seconds", 0.001)
    assert json.loads(done.stdout)["values"] == json.loads(shorter.stdout)["values"]
    assert json.loads(shorter.stdout)["step_ns"]


@pytest.mark.parametrize("command", [FLOOR, NUMPY_HMC], ids=["cpp", "python"])
@pytest.mark.parametrize(
    "words",
    [
        "--steps 0",
        "--seconds -1",
        "--seconds nan",
        "--steps 5 --seconds 1",
        "--dimensions 1.5",
        "--moments",
        "--device cuda",
        "--variant other",
        "--unknown",
    ],
)
def test_a_bad_option_is_named(place, command, words):
    done = place.execute(*command, *words.split(), code=2)
    assert words.split()[0] in done.stderr.splitlines()[-1 if command is NUMPY_HMC else 0]
    assert not done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "problem"), [("CartPole-v1", "continuous actions"), ("Pendulumm-v1", "Did you mean")]
)
def test_an_unfit_environment_is_explained(place, env, problem):
    assert problem in place.execute(*SAC, "--env", env, code=2).stderr


@pytest.mark.slow
@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
@pytest.mark.parametrize("variant", ["torch-eager", "jax-eager"])
def test_a_missing_gpu_is_never_replaced_by_the_cpu(place, variant):
    done = place.execute(PYTHON, *command_of("logp", variant, "--device", "cuda"), code=2)
    assert "finds no CUDA device" in done.stderr
