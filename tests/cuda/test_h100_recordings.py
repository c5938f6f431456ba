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
