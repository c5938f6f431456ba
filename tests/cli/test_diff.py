import json

import pytest

from product import PACKAGES, PYTHON

PROGRAM = """
    import time, gapscope
    {padding}
    def step():
        time.sleep(0.002)
        time.sleep({second_s})
    for _ in range({steps}):
        step()
        gapscope.step()
"""


def record(place, name, **blanks):
    (place.folder / name).mkdir()
    program = place.write(PROGRAM.format(**blanks), f"{name}/train.py")
    place.gapscope("run", "-o", f"{name}.db", PYTHON, program, env={"PYTHONPATH": PACKAGES})


def write_profile(place, name, kernel_us):
    events = []
    for step in range(4):
        start_us = step * (kernel_us + 20)
        host = {"ph": "X", "pid": 50, "tid": 50, "ts": start_us}
        ids = {"correlation": step + 1}
        events += [
            host | {"cat": "user_annotation", "name": "ProfilerStep#1", "dur": kernel_us + 20},
            host | {"cat": "cpu_op", "name": "aten::mm", "dur": 15},
            host | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 10, "args": ids},
            host
            | {"cat": "kernel", "name": "sgemm", "pid": 0, "tid": 7, "ts": start_us + 20}
            | {"dur": kernel_us, "args": ids | {"device": 0, "stream": 7}},
        ]
    place.write(json.dumps({"traceEvents": events}), name)


def compared(place, *arguments):
    diff = json.loads(place.gapscope("diff", *arguments, "--format", "json").stdout)
    for split in ("categories", "lines", "operators"):
        assert sum(part["delta_ns"] for part in diff[split]) == diff["delta_ns"]
    return diff


@pytest.mark.slow
def test_a_slower_line_is_found_in_another_folder_and_at_another_number(place):
    record(place, "old", padding="", second_s=0.005, steps=30)
    record(place, "new", padding="\n" * 7, second_s=0.06, steps=12)
    diff = compared(place, "old.db", "new.db")
    assert diff["within_noise"] is False
    assert diff["categories"][0]["category"] == "wait"
    line = diff["lines"][0]
    assert (line["before"]["line"], line["after"]["line"]) == (5, 12)
    assert "Was line 5: time.sleep(0.005)" in place.gapscope("diff", "old.db", "new.db").stdout

    write_profile(place, "other.json", 900)
    mixed = compared(place, "other.json", "new.db")
    assert any("different profilers" in warning for warning in mixed["warnings"])


def test_slower_kernels_are_found_in_other_profilers_traces(place):
    write_profile(place, "fast.json", 900)
    (place.folder / "job").mkdir()
    write_profile(place, "job/slow.json", 2900)
    diff = compared(place, "fast.json", "job")
    assert diff["delta_ns"] == 2_000_000
    assert diff["categories"][0]["category"] == "compute"
    assert diff["operators"][0]["name"] == "aten::mm"
    assert [(k["class"], k["delta_ns"]) for k in diff["kernels"]] == [("matmul", 2_000_000)]
    assert compared(place, "fast.json", "job", "--per", "run")["delta_ns"] == 8_000_000


def test_unlike_steps_are_compared_only_on_request(place):
    write_profile(place, "marked.json", 900)
    host = {"ph": "X", "pid": 50, "tid": 50, "cat": "cpu_op", "name": "aten::mm", "dur": 90}
    events = [host | {"ts": 100 * step} for step in range(400)]
    place.write(json.dumps({"traceEvents": events}), "periodic.json")
    chosen = compared(place, "marked.json", "periodic.json")
    assert chosen["per"] == "run" and "divide the work differently" in chosen["why_not_steps"]
    forced = compared(place, "marked.json", "periodic.json", "--per", "step")
    assert (forced["per"], forced["why_not_steps"]) == ("step", None)


@pytest.mark.parametrize(
    ("format", "start"), [("text", "No difference"), ("markdown", "# "), ("html", "<!doctype")]
)
def test_a_trace_does_not_differ_from_itself(place, format, start):
    write_profile(place, "run.json", 900)
    shown = place.gapscope("diff", "run.json", "run.json", "--format", format).stdout
    assert shown.startswith(start) and "No difference" in shown


@pytest.mark.slow
def test_python_gives_what_the_command_gives(place):
    write_profile(place, "fast.json", 900)
    write_profile(place, "slow.json", 2900)
    script = place.write("""
        import json, gapscope
        diff = gapscope.diff("fast.json", gapscope.load("slow.json"))
        assert diff.categories.delta_ns["compute"] == diff.lines.compute.sum() == 2_000_000
        assert diff.operators.name[0] == "aten::mm" and "3.2x slower" in repr(diff)
        assert diff.phases.delta_ns.sum() == diff.phases.compute.sum() == 8_000_000
        assert list(diff.phases.name) == [phase["name"] for phase in diff.report["phases"]]
        assert gapscope.diff("fast.json", "slow.json", per="run").report["per"] == "run"
        print(json.dumps(diff.report))
    """)
    printed = place.execute(PYTHON, script, env={"PYTHONPATH": PACKAGES}).stdout
    assert json.loads(printed) == compared(place, "fast.json", "slow.json")
