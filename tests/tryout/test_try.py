"""`gapscope try` from end to end. Each gain is a sleep removed, which no load can hide."""

import difflib
import json
import signal
from pathlib import Path

import pytest

from product import EXECUTABLE, PACKAGES, PYTHON, wait_until

pytestmark = pytest.mark.slow

PROGRAM = """
import os
import random
import time

from helper import wait


def step(position):
    time.sleep(0.02)
    wait()
    return position / 2 + random.random()


position = 0.0
for number in range(12):
    position = step(position)
    with open("model.pt", "w") as checkpoint:
        checkpoint.write(os.environ["WANDB_MODE"].removeprefix("online"))
print(f"position {position:.6f}")
"""
HELPER = "import time\n\n\ndef wait():\n    time.sleep(0.02)\n"


@pytest.fixture
def work(place):
    place.write(PROGRAM)
    place.write(HELPER, "helper.py")
    place.write("weeks of training", "model.pt")
    place.env["WANDB_MODE"] = "online"
    return place


def patch(work, name, old, new, file="program.py"):
    before = (work.folder / file).read_text()
    assert old in before
    sides = before.splitlines(True), before.replace(old, new).splitlines(True)
    work.write("".join(difflib.unified_diff(*sides, f"a/{file}", f"b/{file}")), name)
    return "--patch", name


def contents_of(work):
    return {path.name: path.read_bytes() for path in work.folder.iterdir()}


def tried(work, *options, command=(PYTHON, "program.py"), **more):
    done = work.gapscope("try", "--format", "json", *options, "--", *command, **more)
    answer = json.loads(done.stdout)
    return answer, {trial["remedy"]: trial for trial in answer["trials"]}


def test_patches_are_judged_by_results_and_time_and_the_best_are_joined(work):
    options = [
        *patch(work, "own", "(position):\n    time.sleep(0.02)", "(position, _=b'x' * 10**8):"),
        *patch(work, "imported", "time.sleep(0.02)", "pass", "helper.py"),
        *patch(work, "other maths", "position / 2", "position / 3"),
        *patch(work, "late", "position / 2", "position / 2 + (number == 10)"),
        *patch(work, "fewer steps", "    with open", "    if number == 8: break\n    with open"),
        *patch(work, "crash", "    wait()", "    wait(1)"),
    ]
    before = contents_of(work)
    answer, trials = tried(work, *options)
    assert trials["own"]["verdict"] == trials["imported"]["verdict"] == "kept"
    assert trials["own"]["results"] == "the returned values are the same"
    assert "at step 2" in trials["other maths"]["reason"]
    assert "at step 11" in trials["late"]["reason"]
    assert "makes 9 steps" in trials["fewer steps"]["reason"]
    assert "TypeError" in trials["crash"]["reason"]
    assert answer["saving_low"] > 0 and answer["saving"] > trials["own"]["saving"]
    assert trials["imported"]["ram_change_bytes"] == 0 and answer["gpu_change_bytes"] is None
    for measured in trials["own"], answer:
        assert measured["ram_change_bytes"] == pytest.approx(10**8, rel=0.05)
    assert "The peak in RAM rises" in answer["summary"]
    assert (answer["loop"]["line"], answer["steps_in_run"]) == (work.line_with("for number"), 12)

    after = contents_of(work)
    assert after.pop("gapscope-program.patch") and after == before
    work.execute("git", "apply", answer["patch"])
    assert "sleep" not in str([contents_of(work)[name] for name in ("program.py", "helper.py")])


def test_where_namespaces_are_forbidden_files_stay_and_a_patch_may_change_a_config(work):
    work.write("0.02\n", "delay.txt")
    work.write(HELPER.replace("0.02", "float(open('delay.txt').read())"), "helper.py")
    options = patch(work, "config", "0.02", "0", "delay.txt")
    before = contents_of(work)
    environment = {"GAPSCOPE_WRITE_LAYER": "redirect"}
    answer, _ = tried(work, *options, "-o", "fix", env=environment)
    assert answer["write_layer"] == "redirect" and answer["saving_low"] > 0
    assert contents_of(work) == before | {"fix": before["config"]}


def test_with_no_layer_it_refuses_unless_told_to_run_in_place(work):
    environment = {"GAPSCOPE_WRITE_LAYER": "none"}
    done = work.gapscope("try", PYTHON, "program.py", env=environment, code=2)
    assert "--in-place" in done.stderr
    assert contents_of(work)["model.pt"] == b"weeks of training"

    done = work.gapscope("try", "--in-place", PYTHON, "program.py", env=environment)
    assert done.stdout.startswith("No patch") and "times, for up to 10 minutes," in done.stderr
    assert contents_of(work)["model.pt"] == b"disabled"
    assert not (work.folder / "gapscope-program.patch").exists()


def test_with_nothing_to_compare_a_patch_is_not_kept(work):
    work.write("import time\nfor _ in range(12):\n    time.sleep(0.02)\n")
    answer, trials = tried(work, *patch(work, "fix", "0.02", "0"))
    assert "nothing to compare" in trials["fix"]["reason"]
    assert (answer["saving"], answer["patch"]) == (0, None)


def test_a_patch_reaches_spawned_workers(work):
    work.write("""
        import multiprocessing


        def value(number):
            return number + 0.5


        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                for number in range(8):
                    total = pool.apply(value, [number])
                    pool.apply(__import__("time").sleep, [0.03])
                    print(f"{total:.5f}")
        """)
    _, trials = tried(work, *patch(work, "fix", "0.5", "0.75"))
    assert trials["fix"]["reason"].startswith("it changes the results")


def hanging_processes(work):
    def command_of(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    mark = f"hangs in {work.folder}".encode()
    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if mark in command_of(path)]


def test_ctrl_c_reports_what_is_known_and_ends_a_trial_that_hangs(work):
    hang = "os.system(f'setsid sh -c \"sleep 900; : hangs in {os.getcwd()}\"')"
    options = (
        *patch(work, "crash", "    wait()", "    wait(1)"),
        *patch(work, "hang", "wait()", hang),
    )
    with work.start(EXECUTABLE, "try", "-f", "json", *options, PYTHON, "program.py") as process:
        wait_until(lambda: hanging_processes(work))
        process.send_signal(signal.SIGINT)
        answer = json.loads(process.communicate()[0])
    assert process.returncode == -signal.SIGINT and answer["interrupted"]
    assert answer["trials"][1]["verdict"] == "untried"
    assert hanging_processes(work) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no program to try"),
        (["-o", "helper.py", PYTHON, "program.py"], "helper.py exists and is no patch"),
        (["-o", "missing/fix.patch", PYTHON, "program.py"], "missing/fix.patch"),
        (["--patch", "helper.py", PYTHON, "program.py"], "git cannot apply helper.py"),
        ([PYTHON, "-c", "raise ValueError('broken')"], "with no patch: it exited with code 1"),
        ([PYTHON, "-E", "program.py"], "keeps PYTHONPATH"),
    ],
)
def test_bad_input_gets_a_message_that_names_its_cause(work, arguments, message):
    before = contents_of(work)
    assert message in work.gapscope("try", *arguments, code=2).stderr
    assert contents_of(work) == before


def test_from_python(work):
    patch(work, "fix", "position / 2", "position / 3")
    script = (
        "import sys, gapscope\n"
        "result = gapscope.try_fixes([sys.executable, 'program.py'], patches=['fix'])\n"
        "print(result.saving, result.patch, *result.trials.verdict)"
    )
    done = work.execute(PYTHON, "-c", script, env={"PYTHONPATH": PACKAGES})
    assert done.stdout == "0.0 None dropped\n"
