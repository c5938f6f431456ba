"""Slowdowns are large and thresholds wide, so that load can only make a check take more rounds."""

import json
import os
import shlex
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from product import EXECUTABLE, PACKAGES, PYTHON

PROGRAM = """
    import sys, time, gapscope
    extra, steps, startup_s = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    time.sleep(startup_s)
    for _ in range(steps):
        sum(range(100_000))
        sum(range(extra))  # <b>&"slow"
        gapscope.step()
"""


def command(extra=0, steps=30, startup_s=0):
    return f"{shlex.quote(PYTHON)} program.py {extra} {steps} {startup_s}"


@pytest.fixture
def check(place):
    place.write(PROGRAM)
    place.env["PYTHONPATH"] = str(PACKAGES)

    def run(*arguments, code=0, format="json", threshold="100%"):
        done = place.gapscope(
            "check", "--threshold", threshold, "-f", format, *arguments, code=code
        )
        return json.loads(done.stdout) if format == "json" and code != 2 else done

    return run


@pytest.mark.slow
def test_a_regression_comes_with_its_line(place, check):
    result = check("--base", command(), "--head", command(extra=600_000), code=1)
    assert (result["verdict"], result["measure"]) == ("regression", "step")
    assert result["slowdown_low"] <= result["slowdown"] <= result["slowdown_high"]
    assert result["cause"]["category"] == "user_code"
    assert result["cause"]["line"] == place.line_with("slow")
    assert len(result["base"]["times_ns"]) == len(result["head"]["times_ns"]) >= 3


@pytest.mark.slow
def test_start_up_and_the_number_of_steps_do_not_count(check):
    result = check("--base", command(), "--head", command(steps=100, startup_s=0.5))
    assert (result["verdict"], result["method"]) == ("no_regression", "taking_turns")


@pytest.mark.slow
def test_without_steps_the_wall_time_counts(check):
    result = check("--base", "true", "--head", "sleep 0.3", code=1, threshold="10%")
    assert (result["measure"], result["method"]) == ("wall", "one_at_a_time")
    assert min(result["head"]["times_ns"]) >= 300_000_000


@pytest.mark.slow
def test_a_loop_that_watches_the_clock_is_never_stopped(place, check):
    place.write("import time\nend = time.time() + 0.4\nwhile time.time() < end: pass", "spin.py")
    spin = f"{shlex.quote(PYTHON)} -S spin.py"
    result = check("--base", spin, "--head", spin, threshold="900%")
    assert min(result["head"]["times_ns"]) >= 400_000_000


@pytest.mark.slow
def test_taking_turns_leaves_the_affinity_alone_and_stops_other_sessions(place, check):
    place.write(
        """
        import os, signal
        resumed = []
        signal.signal(signal.SIGCONT, lambda *_: resumed.append(1))
        if child := os.fork():
            while os.waitpid(child, os.WNOHANG)[0] == 0:
                pass
        else:
            os.setsid()
            resumed.clear()
            sum(range(10_000_000))
            cpus = max(len(os.sched_getaffinity(0)) for _ in range(10_000))
            print(cpus, bool(resumed), file=open("seen", "a"), flush=True)
        """,
        "apart.py",
    )
    apart = f"{shlex.quote(PYTHON)} -S apart.py"
    assert check("--base", apart, "--head", apart, threshold="900%")["method"] == "taking_turns"
    cpus = len(os.sched_getaffinity(0))
    assert set((place.folder / "seen").read_text().splitlines()) == {
        f"{cpus} False",
        f"{cpus} True",
    }


@pytest.mark.parametrize("runs_that_pass", [0, 2])
def test_a_failing_command_is_never_a_pass(check, runs_that_pass):
    flaky = f"echo >>runs; [ $(wc -l <runs) -le {runs_that_pass} ] || "
    flaky += "{ printf 'it \\033[2Jbroke\\n' >&2; exit 3; }"
    done = check("--base", "true", "--head", flaky, code=2)
    assert "the head command" in done.stderr and "exited with code 3" in done.stderr
    assert "it \\x1b[2Jbroke" in done.stderr
    assert done.stdout == ""


def test_a_failure_inside_a_pipeline_is_a_failure(check):
    assert "exited with code 1" in check("--base", "true", "--head", "false | cat", code=2).stderr


@pytest.mark.slow
def test_a_loader_that_waits_in_the_background_is_never_stopped(place, check):
    """Its sleep would pass during the other side's turn."""
    place.write(
        """
        import hashlib, threading, time, gapscope
        batches = [bytes(3_000_000)]
        def load():
            while True:
                time.sleep(0.014)
                batches[0] = bytes(3_000_000)
        threading.Thread(target=load, daemon=True).start()
        for _ in range(40):
            hashlib.md5(batches[0])
            gapscope.step()
        """,
        "loader.py",
    )
    loader = f"{shlex.quote(PYTHON)} loader.py"
    assert check("--base", loader, "--head", loader, threshold="900%")["method"] == "one_at_a_time"


@pytest.mark.parametrize(("base", "limit"), [("sleep 6000", "300ms"), ("true", "1ms")])
def test_the_time_limit_ends_in_no_answer_unless_the_base_has_ended(check, base, limit):
    result = check("--base", base, "--head", base, "--time-limit", limit)
    assert result["verdict"] == "inconclusive"
    assert "--time-limit" in result["summary"]


def test_an_interrupted_check_leaves_nothing_behind(place):
    (place.folder / "tmp").mkdir()
    endless = "echo $$ >>pids; [ $(wc -l <pids) -le 2 ] || while :; do :; done"
    arguments = ("check", "--base", endless, "--head", endless)
    with place.start(EXECUTABLE, *arguments, env={"TMPDIR": place.folder / "tmp"}) as process:
        pids = place.folder / "pids"
        while process.poll() is None and (not pids.exists() or pids.read_text().count("\n") < 3):
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not [pid for pid in pids.read_text().split() if Path("/proc", pid).exists()]
    assert not list((place.folder / "tmp").iterdir())


@pytest.mark.slow
def test_formats_keep_a_line_as_text(place, check):
    check("--base", command(), "--save-baseline", "base.json", format="text")
    against = ("--baseline", "base.json", "--head", command(extra=3_000_000, steps=8))
    suite = ElementTree.fromstring(check(*against, format="junit", code=1).stdout)[0]
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert f"program.py:{place.line_with('slow')}" in suite.find("testcase/failure").get("message")
    assert '# <b>&"slow"' in suite.find("system-out").text
    assert '`sum(range(extra))  # <b>&"slow"`' in check(*against, format="markdown", code=1).stdout


@pytest.mark.slow
def test_a_baseline_from_elsewhere_is_compared_by_counts(place, check):
    place.write(
        """
        import sys, jax, numpy
        double = jax.jit(lambda x, n: x * 2, static_argnums=1)
        x = jax.numpy.ones(4)
        for step in range(40):
            x = double(x, 0)
            x.block_until_ready()
            if sys.argv[1] == "worse":
                double(numpy.ones(100, "float32"), step // 10).block_until_ready()
            __import__("gapscope").step()
        """,
        "counted.py",
    )
    program = f"{shlex.quote(PYTHON)} counted.py"
    baseline = json.loads((Path(__file__).parent / "baselines/version_1.json").read_text())
    (place.folder / "base.json").write_text(json.dumps(baseline))
    any_time = {"threshold": "10000%"}  # or a gross slowdown would decide
    result = check("--baseline", "base.json", "--head", f"{program} same", **any_time)
    assert (result["verdict"], result["method"]) == ("inconclusive", "counts_only")
    assert "another machine" in result["notes"][0] and result["slowdown"] is None
    assert not [name for name, count in result["counts"].items() if count["changed"]]

    worse = ("--baseline", "base.json", "--head", f"{program} worse", "--fail-on-counts")
    counts = check(*worse, code=1, **any_time)["counts"]
    grown = {name: count["head"] - count["base"] for name, count in counts.items()}
    assert 0 < grown.pop("recompiles") < 0.2
    assert grown == {"operators": 1, "launches": 0, "syncs": 1, "bytes_copied": 400}
    assert counts["syncs"]["line"] == place.line_with("numpy.ones(100", "counted.py")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--head", "true"], "one of --base and --baseline"),
        (["--base", " ", "--head", "true"], "one of --base and --baseline"),
        (["--base", "true", "--head", "true", "--threshold", "0.05"], "write it as 5%"),
        (["--base", "true", "--head", "true", "--time-limit", "soon"], "--time-limit"),
        (["--baseline", "missing.json", "--head", "true"], "cannot read missing.json"),
        (["--baseline", "notes.txt", "--head", "true"], "is no baseline"),
        (["--baseline", "later.json", "--head", "true"], "later release"),
        (["--baseline", "damaged.json", "--head", "true"], "is damaged"),
        (["--base", "true", "--save-baseline", "notes.txt"], "would be lost"),
        (["--base", "true", "--save-baseline", "no/folder.json"], "no/folder.json"),
    ],
)
def test_bad_input(place, arguments, message):
    place.write("mine", "notes.txt")
    place.write('{"gapscope_baseline": 2}', "later.json")
    place.write('{"gapscope_baseline": 1, "machine": []}', "damaged.json")
    assert message in place.gapscope("check", *arguments, code=2).stderr
    assert (place.folder / "notes.txt").read_text() == "mine"


def test_the_memory_gate_refuses_what_it_cannot_compare(check):
    gate = ("--head", "true", "--memory-threshold")
    released = Path(__file__).parent / "baselines/version_1.json"
    assert "did not record memory" in check("--baseline", released, *gate, "5%", code=2).stderr
    assert "no memory of tensors" in check("--base", "true", *gate, "5%", code=2).stderr
    for bad in "0.05", "lots", "":
        assert "--memory-threshold " in check("--base", "true", *gate, bad, code=2).stderr
