"""Every variant of a workload computes the same numbers, and the samplers find the moments."""

import pytest
from pytest import approx

from reference_workloads import WORKLOADS, command_of, results_of

pytestmark = pytest.mark.slow

SMALL_SAC = "--width", 32, "--batch", 16, "--random-steps", 20
# Other frameworks have their own tests, since they need other environments.
MODULES_HERE = {"autograd", "gymnasium", "jax", "numpyro", "pygame", "torch"}


def variants_of(workload):
    return [
        variant["name"]
        for variant in WORKLOADS[workload]["variant"]
        if "interpreter" not in variant and MODULES_HERE.issuperset(variant.get("modules", []))
    ]


def check_agreement(place, subtests, arguments_by_workload):
    commands = {
        (workload, variant): command_of(workload, variant, "--steps", 2, *arguments)
        for workload, arguments in arguments_by_workload.items()
        for variant in variants_of(workload)
    }
    results = results_of(place, commands)
    for (workload, variant), result in results.items():
        with subtests.test(workload=workload, variant=variant):
            expected = results[workload, variants_of(workload)[0]]["values"]
            # Each value on its own scale, which is stricter than `gapscope bench` is.
            tolerance = WORKLOADS[workload]["tolerance"]
            assert result["values"] == approx(expected, rel=tolerance, abs=tolerance / 20)
            assert len(set(expected)) >= 4, "it stands still, so agreement shows nothing"
            assert min(result["step_ns"]) > 0 and result["cpu_ns"] > 0 and result["versions"]
    return results


def test_the_mlp_and_the_samplers(place, subtests):
    # Two whole tiles of the C++ floor and a part of one.
    arguments = {"mlp": ["--batch", 600], "hmc": [], "hmc-250": [], "nuts": [], "logp": []}
    assert set(WORKLOADS) - set(arguments) == {"sac", "sac-pixels", "sac-ensemble"}
    results = check_agreement(place, subtests, arguments)

    logp = results["logp", "torch-eager"]["values"]
    assert logp[::2] == approx([-0.5 * gradient**2 for gradient in logp[1::2]])


def test_sac(place, subtests):
    pixels = *SMALL_SAC, "--image-size", 21
    arguments = {"sac": SMALL_SAC, "sac-pixels": pixels, "sac-ensemble": SMALL_SAC}
    for (workload, _), result in check_agreement(place, subtests, arguments).items():
        phases = {"acting", "stepping", "learning"}
        assert set(result["phases_ns"]) == phases | (
            {"rendering"} if "pixels" in workload else set()
        )


def test_the_samplers_recover_the_moments(place, subtests):
    # The margins are about three standard errors. In 250 dimensions, 200 steps are worth one draw.
    chains = {
        ("hmc", 1, 4000, 0.08): ["cpp", "jax-jit"],
        ("hmc", 3, 1000, 0.2): ["cpp", "numpy-autograd", "torch-eager"],
        ("hmc", 250, 10_000, 0.4): ["cpp", "jax-jit"],
        ("hmc", 250, 100_000, 0.12): ["cpp"],
        ("nuts", 3, 1000, 0.25): ["numpyro", "torch-eager"],
    }
    commands = {
        (chain, variant): command_of(
            chain[0], variant, "--moments", "--dimensions", chain[1], "--steps", chain[2]
        )
        for chain, variants in chains.items()
        for variant in variants
    }
    results = results_of(place, commands)
    for (chain, variant), result in results.items():
        with subtests.test(chain=chain, variant=variant):
            _, dimensions, _, margin = chain
            moments = dict(result["moments"])
            # The variants are still together after all those steps.
            assert moments == approx(results[chain, chains[chain][0]]["moments"], abs=0.005)
            if dimensions > 1:
                assert moments.pop("correlation") == approx(0.8, abs=margin / 5)
            assert moments == approx({"mean": 1, "variance": 1}, abs=margin)
