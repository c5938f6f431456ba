"""How `gapscope bench` runs commands, and what it makes of their times."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from product import EXECUTABLE, PYTHON


def test_rounds_of_fresh_processes_are_timed_unprofiled_and_then_profiled_once(bench):
    bench.define(*(bench.teller(name, "1000") for name in "abc"))
    progress = bench(processes=3, profile=True).stderr
    log = bench.log()
    rounds = [log[at : at + 3] for at in range(0, len(log), 3)]
    assert [sorted(run["name"] for run in runs) for runs in rounds] == [["a", "b", "c"]] * 4
    assert [run["profiled"] for run in log] == [False] * 9 + [True] * 3
    assert len({run["pid"] for run in log}) == 12
    assert "own: b, process 3 of 3" in progress


def test_intervals_are_over_processes_and_ratios_are_paired_by_round(bench):
    bench.define(
        bench.teller("slow", "1000,2000,4000"),
        bench.teller("fast", "250,500,1000", 'improves = "slow"'),
        bench.teller("bare", "100", "floor = true"),
    )
    results = bench.results(processes=3)
    reach = 2 ** (4.302653 / 3**0.5)  # Student's t for three samples, not for their 3,000 steps
    assert results["slow"]["step_ns"] == pytest.approx(
        {"value": 2000, "low": 2000 / reach, "high": 2000 * reach}, rel=1e-5
    )
    assert results["slow"]["compile_ns"] == 3e9
    assert results["slow"]["reference"]["variant"] == "bare"
    assert results["slow"]["reference"]["ratio"]["value"] == pytest.approx(20)
    assert list(results["fast"]["improves"]["ratio"].values()) == pytest.approx([4, 4, 4])


def test_a_difference_within_the_noise_is_not_claimed(bench):
    bench.define(bench.teller("a", "1000,1500"), bench.teller("b", "1200", 'improves = "a"'))
    assert "b is not clearly faster or slower than a" in bench.text()


@pytest.mark.parametrize(
    ("values", "reason"),
    [("[1, 2.01]", "value 2 of 2 is 2 and 2.01"), ("[1]", "they print 2 and 1 values")],
)
def test_variants_that_disagree_are_not_compared(bench, values, reason):
    bench.define(
        bench.teller("right", "4000"),
        bench.teller("wrong", "2000", f'improves = "right"\nenvironment.VALUES = "{values}"'),
        bench.teller("close", "1000", 'improves = "right"\nenvironment.VALUES = "[1, 2.001]"'),
        head="tolerance = 1e-3",
    )
    results = bench.results(code=2)
    assert reason in results["wrong"]["improves"]["refused"]
    assert results["wrong"]["improves"]["ratio"] is None
    assert results["wrong"]["reference"]["ratio"] is None
    assert results["close"]["improves"]["ratio"]["value"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo out of luck >&2; exit 3", "exited with code 3: out of luck"),
        ("(exit 4) | cat", "exited with code 4"),
        ("kill -SEGV $$", "died of signal 11"),
        ("""echo '{"step_ns": [1], "values": [NaN]}'""", "look for a NaN"),
        ("""echo '{"step_ns": []}'""", "not a list of times above 0"),
        ("""echo '{"step_ns": ["1"]}'""", "not made of times in nanoseconds"),
    ],
)
def test_a_failing_variant_is_an_error_that_leaves_the_others_their_results(
    bench, command, message
):
    bench.define(
        bench.teller("sound", "1000"),
        f'[[workload.variant]]\nname = "broken"\ncommand = {json.dumps(command)}\n',
    )
    text = bench.text(code=2)
    assert message in text
    assert "sound 1.00 us" in text


def test_a_command_that_hangs_is_ended(bench):
    bench.define('[[workload.variant]]\nname = "stuck"\ncommand = "sleep 6000"\n')
    assert "ran out of time" in bench.text("--time-limit", "200ms", code=2)


def test_a_missing_module_is_skipped_with_the_command_that_installs_it(bench):
    bench.define(
        bench.teller("here", "1000", 'modules = ["json"]'),
        bench.teller("absent", "1000", 'modules = ["json", "no_such_module"]'),
    )
    results = bench.results("--python", sys.executable)
    install = f"{sys.executable} -m pip install no_such_module"
    assert results["absent"]["skipped"] == f"no_such_module is not installed; run `{install}`"
    assert {run["name"] for run in bench.log()} == {"here"}
    assert "Nothing was measured" in bench.text("--variant", "absent", code=2)


def test_a_sweep_passes_each_value(bench):
    bench.define(bench.teller("a", "1000"), head='sweep = { option = "--size", values = [2, 30] }')
    assert "variant 2 30 a 2.00 us 30.0 us" in bench.text("--sweep")


def test_a_shell_line_of_several_parts_says_where_its_arguments_go(bench):
    for arguments, code, said in (("", 2, 'put "$@" where'), ('"$@"', 0, "a 2.00 us 30.0 us")):
        command = json.dumps(f"{sys.executable} -S teller.py a 1000 {arguments} | cat")
        bench.define(
            f'[[workload.variant]]\nname = "a"\ncommand = {command}\n',
            head='sweep = { option = "--size", values = [2, 30] }',
        )
        done = bench("--sweep", code=code)
        assert said in " ".join((done.stdout + done.stderr).split())


def test_the_reference_is_a_variant_that_others_agree_with(bench):
    odd = bench.teller("odd", "100", 'environment.VALUES = "[7, 7]"')
    bench.define(odd, bench.teller("slow", "4000"), bench.teller("fast", "1000"))
    results = bench.results(code=2)
    assert results["slow"]["reference"]["ratio"]["value"] == pytest.approx(4)
    assert results["odd"]["reference"]["refused"]


def test_quick_mode_runs_only_the_quick_variants(bench):
    bench.define(bench.teller("a", "1000", "quick = true"), bench.teller("b", "1000"))
    assert list(bench.results("--quick")) == ["a"]


@pytest.mark.slow
def test_an_unmodified_program_is_timed_by_its_steps_and_not_its_start_up(bench):
    bench.place.write(
        """
        import time
        import gapscope
        time.sleep(0.4)
        marks = []
        for _ in range(10):
            time.sleep(0.005)
            before_ns = time.monotonic_ns()
            gapscope.step()
            marks.append((before_ns, time.monotonic_ns()))
        with open("steps", "a") as steps:
            print(*(end[1] - start[0] for start, end in zip(marks, marks[1:])), file=steps)
        """
    )
    bench.define(f'[[workload.variant]]\nname = "plain"\ncommand = "{PYTHON} program.py"\n')
    packages = EXECUTABLE.parents[1] / "lib/site-packages"
    result = bench.results(env={"PYTHONPATH": packages})["plain"]
    assert result["timed_by"] == "recording"
    longest_ns = max(map(int, (bench.place.folder / "steps").read_text().split()))
    assert 5e6 <= result["step_ns"]["value"] <= longest_ns


def test_an_interruption_ends_the_command_and_keeps_the_finished_workloads(bench):
    bench.define(
        bench.teller("a", "1000"),
        '[[workload]]\nname = "later"\n[[workload.variant]]\nname = "long"\n',
        'command = "echo $$ > starting; mv starting started; exec sleep 6000"\n',
    )
    started = bench.place.folder / "started"
    with bench.place.start(EXECUTABLE, "bench", "own.toml", "--no-profile") as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.pid, signal.SIGTERM)
        output, _ = process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert "1.00 us" in output
    assert "later" not in output
    assert not Path("/proc", started.read_text().strip()).exists()
    assert "1.00 us" in bench.place.gapscope("bench", "--trend").stdout


@pytest.mark.slow
def test_jit_is_explained_by_overhead_and_was_predicted(bench):
    variants = "jax-eager,jax-jit,cpp"
    flags = ["--processes", 2, "--seconds", 0.2, "--python", PYTHON, "--traces", "kept"]
    run = bench.place.gapscope(
        "bench", "hmc", "--variant", variants, *flags, "-f", "json", "--", "--dimensions", 2
    )
    eager, jit, floor = json.loads(run.stdout)["gapscope"]["results"]
    assert max(eager["ledger"], key=eager["ledger"].get) == "framework_overhead"
    assert sum(eager["ledger"].values()) == pytest.approx(eager["step_ns"]["value"], abs=11)
    assert eager["reference"]["variant"] == floor["variant"] == "cpp"
    assert jit["improves"]["ratio"]["value"] > 3
    assert jit["improves"]["predicted_saving"]["value"] > 0.6
    assert (bench.place.folder / "kept/hmc.dimensions.2.jax-jit.db").exists()
