import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from product import COLLECTOR, EXECUTABLE, PYTHON


def write_chrome_trace(place, name="other.json", rank=0, later_us=0):
    def event(category, label, start_us, duration_us, **arguments):
        ids = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 50, "tid": 50}
        return {
            "ph": "X",
            "cat": category,
            "name": label,
            "ts": start_us + later_us,
            "dur": duration_us,
            "args": arguments,
        } | ids

    events = [
        event("cpu_op", 'a,"b"\x1b', 1000, 20),
        event("cuda_runtime", "cudaLaunchKernel", 1005, 5, correlation=3),
        event("kernel", "gemm", 1015, 900, correlation=3, device=0, stream=7),
    ]
    return place.write(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}), name)


def refusal(place, *arguments):
    done = place.gapscope(*arguments, code=2)
    assert done.stdout == ""
    assert re.fullmatch(r"gapscope: [^\n]+; [^\n]+\n", done.stderr), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command"),
        (["profile"], "not a gapscope command"),
        (["run"], "no program"),
        (["run", "--fast", "true"], "--fast"),
        (["run", "--budget", "lots", "true"], "percentage"),
        (["run", "no-such-program"], "No such file"),
        (["run", "./notes.py"], "gapscope run python"),
        (["run", "-o", "missing/run.db", "true"], "its folder does not exist"),
        (["run", "-o", ".", "true"], "folder"),
        (["run", "-o", "notes.py", "true"], "not a gapscope trace"),
        (["import", "other.json", "-o", "notes.py"], "not a gapscope trace"),
        (["export", "other.json", "-o", "other.json"], "the trace itself"),
        (["export", "other.json", "-o", "notes.py"], "not an earlier export"),
        (["export", "other.json", "-o", "out.speedscope.json"], "no stacks"),
        (["export", "other.json", "-f", "speedscope", "-o", "out.json"], "no stacks"),
        (["export", "other.json", "-f", "speedscope", "-o", "notes.py"], "not an earlier export"),
        (["run", "-o", "/proc/run.db", "true"], "cannot write"),
        (["report"], "TRACE is required"),
        (["report", "missing.db"], "No such file"),
        (["report", "notes.py"], "notes.py"),
        (["report", "other.json", "--format", "pdf"], "pdf"),
        (["diff", "other.json"], "AFTER is required"),
        (["diff", "other.json", "notes.py"], "notes.py"),
        (["diff", "other.json", "other.json", "--per", "epoch"], "epoch"),
        (["sql", "other.json", "SELECT colour FROM events"], "no such column"),
        (["sql", "other.json", "DELETE FROM spans"], "would write"),
        (["sql", "other.json", "ATTACH 'new.db' AS new"], "not authorized"),
        (["sql", "other.json", "SELECT 1; SELECT 2"], "several"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(place, arguments, cause):
    place.write("print('mine')", "notes.py")
    write_chrome_trace(place)
    before = {path: path.read_bytes() for path in place.folder.iterdir()}
    assert cause in refusal(place, *arguments)
    assert {path: path.read_bytes() for path in place.folder.iterdir()} == before


def test_a_trace_survives_a_run_that_cannot_start_and_a_newer_one_is_refused(place):
    place.gapscope("import", write_chrome_trace(place), "-o", place.trace)
    refusal(place, "run", "-o", place.trace, "no-such-program")
    assert place.report()["totals"]["kernels"]["count"] == 1
    with closing(sqlite3.connect(place.trace)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "upgrade gapscope" in refusal(place, "report", place.trace)


def test_import_and_export_keep_the_report(place):
    expected = place.report(write_chrome_trace(place))
    place.gapscope("import", "other.json", "-o", place.trace)
    assert place.report() == expected
    place.gapscope("export", place.trace, "-o", "again.json.gz")
    place.gapscope("export", place.trace, "-o", "again.json.gz")  # replaces the earlier one
    again = place.report("again.json.gz")
    assert (again["ledger"], again["totals"]) == (expected["ledger"], expected["totals"])


def test_a_folder_is_one_job(place):
    (place.folder / "job").mkdir()
    one = place.report(write_chrome_trace(place, "job/a.json", rank=5))
    write_chrome_trace(place, "job/b.json", rank=2)
    place.write("a log", "job/log.txt")
    job = place.report("job")
    assert [rank["rank"] for rank in job["ranks"]] == [2, 5]
    assert job["steady_ns"] == 2 * one["steady_ns"]
    assert any("log.txt" in warning for warning in job["capture"]["warnings"])


def test_files_of_one_process_at_different_times_are_one_rank(place):
    files = [write_chrome_trace(place, f"{n}.json", later_us=5000 * n) for n in range(3)]
    job = json.loads(place.gapscope("report", *files, "--format", "json").stdout)
    assert (len(job["ranks"]), job["steps"]["count"]) == (1, 3)
    assert job["operators"][0]["calls_per_step"] == 1


def test_a_terminal_shows_progress_on_a_slow_input(place):
    trace = write_chrome_trace(place).read_text()
    ours, theirs = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stderr": theirs, "env": {"TERM": "xterm"}}
    with place.start(EXECUTABLE, "report", "/dev/stdin", **pipes) as reporting:
        os.close(theirs)
        assert b"Reading stdin" in os.read(ours, 1000)
        assert "Compute-bound" in reporting.communicate(trace)[0]
    os.close(ours)


def test_query_formats(place):
    write_chrome_trace(place)

    def output(form):
        query = "SELECT name, duration_ns, line FROM events WHERE kind = 'op'"
        return place.gapscope("sql", "other.json", query, "--format", form).stdout

    assert output("table").split() == ["name", "duration_ns", "line", 'a,"b"\\x1b', "20000"]
    assert output("csv") == 'name,duration_ns,line\n"a,""b""\\x1b",20000,\n'
    assert json.loads(output("json")) == [{"name": 'a,"b"\x1b', "duration_ns": 20000, "line": None}]


def test_help_version_and_lib(place):
    assert re.fullmatch(r"gapscope \d+\.\d+\.\d+\n", place.gapscope("--version").stdout)
    assert place.gapscope("lib").stdout == f"{COLLECTOR}\n"
    assert "--full" in place.gapscope("run", "--help").stdout
    commands = re.findall(r"^  (\w+) ", place.gapscope("--help").stdout, re.MULTILINE)
    assert {"run", "report", "sql", "import", "export", "lib", "doctor"} <= set(commands)


@pytest.mark.slow
def test_doctor_says_what_works(place):
    healthy = place.gapscope("doctor", "--python", PYTHON).stdout
    assert "ok  operators are recorded, with shapes" in healthy
    assert "ok  torch.compile's recompiles are explained" in healthy
    assert "GFLOP/s in float32" in healthy
    assert "NO" not in healthy


def test_doctor_says_how_to_get_a_missing_framework(place):
    for framework in ("torch", "jax"):
        place.write("raise ImportError", f"{framework}.py")
    place.env["PATH"] = "/no/julia"
    without_torch = place.gapscope("doctor", "--python", PYTHON, env={"PYTHONPATH": place.folder})
    assert re.search(r"NO  PyTorch\n.*pip install torch", without_torch.stdout)


@pytest.mark.parametrize("has_framework", [True, False])
def test_doctor_checks_its_own_environment_unless_that_is_only_a_tools(place, has_framework):
    root = place.folder / "environment"
    for folder in ("bin", "lib/gapscope", "lib/python3.12/site-packages"):
        (root / folder).mkdir(parents=True)
    shutil.copy(EXECUTABLE, root / "bin")
    shutil.copy(COLLECTOR, root / "lib/gapscope")
    if has_framework:
        (root / "lib/python3.12/site-packages/jax").mkdir()
    for python in (root / "bin/python3", place.folder / "python3"):
        python.write_text(f'#!/bin/sh\ncase $1 in */probe.py) echo "at {python}" >"$2";; esac\n')
        python.chmod(0o755)
    found = place.execute(root / "bin/gapscope", "doctor", env={"PATH": str(place.folder)}).stdout
    assert f"ok  at {root / 'bin' if has_framework else place.folder}/python3\n" in found
