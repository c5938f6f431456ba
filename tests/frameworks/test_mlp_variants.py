"""The variants of the MLP workload that the shared environment cannot run."""

import json

import pytest

from other_frameworks import JULIA, TENSORFLOW_PYTHON, needs_julia, needs_tensorflow
from product import PYTHON, ROOT

pytestmark = pytest.mark.slow

PROGRAMS = ROOT / "workloads/programs"
SMALL = ("--batch", 64, "--steps", 12)


def losses(output):
    return json.loads(output.stdout.splitlines()[-1])["values"]


@pytest.fixture(scope="module")
def expected(new_shared_place):
    command = PYTHON, PROGRAMS / "mlp_torch.py", *SMALL
    return losses(new_shared_place().execute(*command, env={"PYTHONDONTWRITEBYTECODE": 1}))


@pytest.mark.parametrize(
    ("interpreter", "program", "variant"),
    [
        pytest.param(JULIA, "mlp.jl", "julia", marks=needs_julia),
        pytest.param(
            TENSORFLOW_PYTHON, "mlp_tensorflow.py", "tensorflow-function", marks=needs_tensorflow
        ),
    ],
    ids=["julia", "tensorflow"],
)
def test_losses_are_pytorchs_and_steps_are_marked(place, expected, interpreter, program, variant):
    place.env["PYTHONDONTWRITEBYTECODE"] = "1"
    command = (interpreter, PROGRAMS / program, "--variant", variant, *SMALL)
    assert losses(place.gapscope("run", "-o", place.trace, *command)) == pytest.approx(
        expected, rel=2e-4
    )
    steps = place.report()["steps"]
    assert steps["source"] == "marks"
    assert 8 <= steps["count"] <= 12
