"""Predicted savings against measured ones, on the slow and fixed loops of known_causes.py."""

from functools import partial

PAIRS = {
    "small_mlp": "launch_bound",
    "needless_read": "hidden_sync",
    "large_upload": "pageable_copies",
    "float32_products": "idle_tensor_cores",
    "looped_optimizer": "per_parameter_optimizer",
}
MOST_ERROR = 0.15


def predicted_saving(machine, command, kind, **variables):
    findings = machine.record(command, **variables).report["findings"]
    return next((each["saving"] for each in findings if each["kind"] == kind), None)


def predicted_in_a_library(machine, seen, case):
    command = machine.python("torch", case, script="library_cases.py")
    run = machine.record([*command, "2"], GAPSCOPE_CUDA="whole")
    (finding,) = (each for each in run.report["findings"] if each["kind"] == "launch_bound")
    slow_s, fixed_s = (machine.run([*command, "2", *how]).result for how in ([], ["fixed"]))
    seen.update(slow_s=slow_s, fixed_s=fixed_s, measured=1 - fixed_s / slow_s, finding=finding)
    assert finding["saving_low"] <= seen["measured"] <= finding["saving_high"]


def predicted_against_measured(machine, seen, case):
    command = machine.python("torch", case, script="known_causes.py")
    slow_s, fixed_s = machine.run([*command, "both"], LOOP_SECONDS=1).result
    seen.update(slow_s=slow_s, fixed_s=fixed_s, measured=1 - fixed_s / slow_s)
    predict = partial(predicted_saving, machine, command, PAIRS[case])
    seen["whole"] = predict(LOOP_SECONDS=1, GAPSCOPE_CUDA="whole")
    seen["default"] = predict(LOOP_SECONDS=4)
    for way in ("whole", "default"):
        assert abs((seen[way] or 0) - seen["measured"]) <= MOST_ERROR, way
