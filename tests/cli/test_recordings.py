"""Conclusions on real GPU recordings, which GAPSCOPE_TEST_TRACES names with their expected.json."""

import json
import os
from pathlib import Path

import pytest

from product import share

FOLDER = Path(os.environ.get("GAPSCOPE_TEST_TRACES", "")).absolute()
pytestmark = pytest.mark.skipif(
    not (FOLDER / "expected.json").exists(), reason="GAPSCOPE_TEST_TRACES names no recordings"
)


def wait_of(report, host_ns):
    (wait,) = (wait for wait in report["waits"] if wait["host_ns"] == host_ns)
    return wait


@pytest.mark.slow
def test_totals_of_every_recording(place):
    for name, entry in json.loads((FOLDER / "expected.json").read_text())["files"].items():
        totals = place.report(FOLDER / name)["totals"]
        for device in totals["devices"].values():
            del device["name"]
        assert totals == {key: entry["facts"][key] for key in totals}, name


def test_graphs_queued_before_the_profiler_started_are_in_no_step(place):
    path = FOLDER / "fixes/rtx5080_graphed.json.gz"
    if not path.exists():
        pytest.skip(f"{path.name} is not among the recordings")
    report = place.report(path)
    assert report["steady_ns"] / report["steps"]["count"] == pytest.approx(920_000, rel=0.06)


def test_a_tiny_upload_only_waits_for_kernels_on_busy_gpus(place):
    report = place.report(FOLDER / "nsys_2gpu_nccl.sqlite.gz")
    wait = wait_of(report, 12_643_382)
    assert (wait["own_ns"], wait["own_bytes"]) == (768, 8)
    assert wait["waited"]["compute"] + wait["waited"]["communication"] > 12_000_000
    assert len(report["ranks"]) == 2
    assert share(report, "compute", "communication", "fusion_gap") > 0.8


def test_an_asynchronous_copy_blocks_for_reasons_that_the_trace_partly_lacks(place):
    wait = wait_of(place.report(FOLDER / "kineto_a100_cuda_graphs.json.gz"), 146_934_000)
    assert (wait["own_ns"], wait["own_bytes"]) == (2000, 704)
    assert wait["waited"]["unattributed"] > 63_000_000


def test_a_copy_waits_for_a_collective_on_another_stream(place):
    wait = wait_of(place.report(FOLDER / "kineto_v100_dlrm_rank0.json.gz"), 880_000)
    assert wait["waited"]["communication"] == pytest.approx(869_000, abs=1000)


def test_a_read_after_a_synchronization_is_harmless(place):
    report = place.report(FOLDER / "kineto_h100_qwen_stacks.json.gz")
    assert wait_of(report, 14_102_530)["own_ns"] == 0
    assert wait_of(report, 7690)["waited_for"] == "nothing else"


def test_launch_bound_and_input_bound(place):
    launches = place.report(FOLDER / "kineto_b200_eager_stacks.json.gz")
    assert launches["verdict"].startswith("Overhead-bound")
    loading = place.report(FOLDER / "kineto_v100_resnet50_2021.json.gz")
    assert loading["verdict"].startswith("Input-bound")
    assert loading["steps"]["count"] == 6
    assert 0.33 < share(loading, "user_code") < 0.40


def test_first_findings(place):
    def findings(name):
        return place.report(FOLDER / name)["findings"]

    assert findings("kineto_b200_eager_stacks.json.gz")[0]["kind"] == "launch_bound"
    loading = findings("kineto_v100_resnet50_2021.json.gz")[0]
    assert (loading["kind"], loading["line"]) == ("data_loading", 42)
    assert "hidden_sync" not in {f["kind"] for f in findings("kineto_h100_qwen_stacks.json.gz")}
    # Its seconds go to setting CUDA up, which no graph would save.
    assert findings("kineto_a100_alexnet.json.gz") == []


def test_two_ranks_of_eight_show_which_of_them_was_late(place):
    files = [FOLDER / f"kineto_v100_dlrm_rank{rank}.json.gz" for rank in (3, 0)]
    report = json.loads(place.gapscope("report", *files, "--format", "json").stdout)
    late, waiting = report["ranks"]
    assert late["late_ns"] == pytest.approx(3_987_000, rel=0.05)
    assert waiting["late_ns"] < 200_000
    (finding,) = (f for f in report["findings"] if f["kind"] == "late_rank")
    assert (finding["ranks"], finding["saving_low"]) == ([0], 0)
    assert "ranks 1, 2, 4-7 of 8 are missing" in " ".join(report["capture"]["warnings"])
