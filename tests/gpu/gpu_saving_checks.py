"""Predicted savings against measured ones, on the slow and fixed loops of known_causes.py."""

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


def predicted_against_measured_savings(machine, seen):
    for case, kind in PAIRS.items():
        command = machine.python("torch", case, script="known_causes.py")
        slow_s, fixed_s = machine.run([*command, "both"], LOOP_SECONDS=1).result
        seen[kind] = {
            "measured": 1 - fixed_s / slow_s,
            "whole": predicted_saving(machine, command, kind, LOOP_SECONDS=1),
            "window": predicted_saving(
                machine, command, kind, LOOP_SECONDS=5, GAPSCOPE_CUDA="window"
            ),
        }
    wrong = [
        (kind, way)
        for kind, savings in seen.items()
        for way in ("whole", "window")
        if abs((savings[way] or 0) - savings["measured"]) > MOST_ERROR
    ]
    assert not wrong, wrong
