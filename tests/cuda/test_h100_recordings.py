"""Reports on the ends of traces that tests/gpu/run recorded on an H100."""

from pathlib import Path

import pytest

from product import share

RECORDINGS = Path(__file__).parent / "recordings"


def costliest_source(report, category):
    return max(report["lines"], key=lambda line: line["ledger"][category])["source"]


@pytest.mark.parametrize(
    ("name", "step_ms", "copy", "kernel"),
    [("tiny_copy", 2.03, "copy", "spin"), ("innocent_upload", 2.73, "upload", "product")],
)
def test_a_small_copy_only_waits_for_the_kernel_before_it(place, name, step_ms, copy, kernel):
    report = place.report(RECORDINGS / f"{name}.db.gz")
    assert report["steps"]["median_ns"] == pytest.approx(step_ms * 1e6, rel=0.02)
    assert share(report, "compute") > 0.95
    assert costliest_source(report, "compute").endswith(f"line: {kernel}")
    wait = report["waits"][0]
    assert wait["source"].endswith(f"line: {copy}") and wait["own_ns"] < wait["host_ns"] / 1000
    assert wait["launched_at"]["source"].endswith(f"line: {kernel}")
    # The product is in float32.
    large = [finding["kind"] for finding in report["findings"] if finding["saving"] >= 0.05]
    assert large == (["idle_tensor_cores"] if kernel == "product" else [])


def test_a_large_upload_from_pageable_memory_is_to_blame(place):
    report = place.report(RECORDINGS / "large_upload.db.gz")
    assert share(report, "transfer") > 0.9
    assert costliest_source(report, "transfer").endswith("line: large upload")
    assert report["findings"][0]["kind"] == "pageable_copies"


def test_batches_that_recur_are_not_called_the_same(place):
    report = place.report(RECORDINGS / "recurring_uploads.db.gz")
    (finding,) = report["findings"]
    assert finding["summary"].startswith("38.5 MB") and "if it fits" in finding["advice"]
    bounds = {each["name"]: each["bound"] for each in report["efficiency"]["operators"]}
    assert bounds == {"aten::mean": "memory"}


def test_jax_waits_for_small_kernels_as_overhead_and_has_no_phases_of_xlas(place):
    report = place.report(RECORDINGS / "jax_not_jitted.db.gz")
    assert share(report, "compute") + share(report, "unattributed") < 0.05
    assert not [name for name in report["phases"] if "Xla" in name]


def test_a_launch_bound_trainer_is_told_its_own_switch_and_nothing_of_small_kernels(place):
    (finding,) = place.report(RECORDINGS / "trainer.db.gz")["findings"]
    assert finding["kind"] == "launch_bound" and "TrainingArguments" in finding["advice"]
    assert finding["saving_low"] < 0.53 < finding["saving_high"] < 0.75  # as was measured


def test_a_gpu_that_other_processes_use_is_not_explained_away(place):
    report = place.report(RECORDINGS / "shared_gpu.db.gz")
    assert share(report, "unattributed") > 0.1
    assert any("another process" in note for note in report["capture"]["warnings"])
