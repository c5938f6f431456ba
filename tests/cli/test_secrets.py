"""No secret reaches a file or a report, and what is harmless stays readable."""

import gzip
import json
import shlex
import sqlite3
import stat
from contextlib import closing

import pytest

from marked_program import command_for, each_way
from product import EXECUTABLE, PYTHON

IN_COMMAND = ["--hf-token=CANARY-1", "--password", "CANARY 2", "s3://me:CANARY-3@bucket/data"]
PROGRAM = """
    def fetch(api_key):
        return sum(range(500_000))

    for _ in range(30):
        with gapscope.range("login " + os.environ["SERVICE_TOKEN"]):
            fetch(api_key="CANARY-4")
        gapscope.step()
"""


def everything_from(place):
    exported = place.folder / "out.json.gz"
    place.gapscope("export", place.trace, "-o", exported)
    texts = [gzip.decompress(exported.read_bytes()).decode()]
    for form in ("text", "json", "markdown", "html"):
        texts.append(place.gapscope("report", place.trace, "-f", form).stdout)
    return "".join(texts)


def stored(place):
    return place.trace.read_bytes().decode(errors="replace")


@each_way
def test_commands_lines_and_ranges_are_masked(place, way):
    command = [*command_for(place, PROGRAM, way), *IN_COMMAND, "--epochs", "3"]
    done = place.execute(*command, env={"SERVICE_TOKEN": "CANARY-5"})
    assert "CANARY" not in done.stderr + everything_from(place) + stored(place)
    assert place.report()["ranks"][0]["command"].endswith(
        "program.py --hf-token=*** --password *** s3://me:***@bucket/data --epochs 3"
    )
    assert ('fetch(api_key="***")',) in place.rows("SELECT source FROM frames")
    assert ("login ***",) in place.rows("SELECT name FROM events")


def test_a_variable_that_env_sets_is_masked(place):
    program = place.write("import sys")
    place.gapscope("run", "-o", place.trace, "env", "KEY=CANARY", "SEED=7", PYTHON, program)
    assert "CANARY" not in stored(place)
    assert "env KEY=*** SEED=7" in stored(place)


def test_a_trace_that_was_stored_with_secrets_shows_none(place):
    place.run("sum(range(9_000_000))")
    with closing(sqlite3.connect(place.trace)) as database, database:
        database.execute("UPDATE processes SET command = 'python t.py db.password=CANARY'")
        database.execute("UPDATE frames SET source = 'f(token=''CANARY'')' WHERE owner = 'user'")
    assert "CANARY" not in everything_from(place)
    assert place.report()["lines"][0]["source"] == "f(token='***')"


def test_another_profilers_trace_is_masked(place):
    name = "GET https://h/x?n=1&access_token=CANARY"
    event = {"ph": "X", "cat": "user_annotation", "name": name, "ts": 1, "dur": 9, "pid": 1}
    theirs = place.write(json.dumps({"traceEvents": [event | {"tid": 1}]}), "theirs.json")
    place.gapscope("import", theirs, "-o", place.trace)
    assert "CANARY" not in stored(place)
    assert place.rows("SELECT name FROM events") == [(name.replace("CANARY", "***"),)]


@pytest.mark.slow
def test_check_publishes_no_secret(place):
    program = shlex.join(map(str, command_for(place, PROGRAM.replace("500_000", "9"))[-2:]))
    command = f"SERVICE_TOKEN=CANARY-5 {program} {shlex.join(IN_COMMAND)}"
    place.gapscope("check", "--base", command, "--save-baseline", "b.json")
    stored_baseline = (place.folder / "b.json").read_text()
    assert "CANARY" not in stored_baseline and "--hf-token=***" in stored_baseline
    # As it was stored before secrets were masked.
    place.write(stored_baseline.replace("***", "CANARY"), "b.json")
    against = ("check", "--baseline", "b.json", "--threshold", "900%")
    with place.start(EXECUTABLE, *against, "--head", command, "-f", "markdown") as check:
        summary = "".join(check.communicate())
    assert "CANARY" not in summary and summary.count("SERVICE_TOKEN=***") == 2
    failing = "sh -c 'echo \"refused $2\" >&2; exit 1' sh --token CANARY-77"
    errors = place.gapscope(*against, "--head", failing, code=2).stderr
    assert "CANARY" not in errors and "refused ***" in errors


def reasons_of(place):
    return [each["reason"] for c in place.report()["compiles"] for each in c["recompiles"]]


@pytest.mark.slow
def test_the_strings_that_dynamo_guards_are_not_stored(place):
    place.run(
        """
        import os, torch

        class Settings:
            @property
            def greeting(self):
                return texts[-1]

        @torch.compile(backend="eager")
        def f(x, prompt, mode, password):
            return x + len(prompt) + len(mode) + len(password) + len(os.environ["PLACE"])

        @torch.compile(backend="eager")
        def g(x, settings):
            print(settings.greeting)
            return x + len(settings.greeting)

        x, texts = torch.ones(2), sorted(os.environ["TEXTS"].split(","))
        os.environ["PLACE"] = texts[0]
        f(x, texts[0], "train", texts[2])
        f(x, texts[1], "train", texts[2])
        f(x, texts[1], "eval", texts[2])
        f(x, texts[1], "eval", texts[3])
        os.environ["PLACE"] = texts[1]
        f(x, texts[1], "eval", texts[3])
        del texts[2:]
        g(x, Settings())
        texts.pop()
        g(x, Settings())
        """,
        env={"TEXTS": "A CANARY sang,A CANARY's song,linnet,linnetbird"},
    )
    assert "CANARY" not in stored(place) and "linnet" not in stored(place)
    assert {
        "argument prompt: a string became another",
        "argument mode: 'train' became 'eval'",
        "argument password: '***' became '***'",
        "the environment variable PLACE changed",
    } <= set(reasons_of(place))


@pytest.mark.slow
def test_the_static_strings_of_jax_are_not_stored(place):
    pytest.importorskip("jax")
    place.run(
        """
        import dataclasses, os, jax

        @dataclasses.dataclass(frozen=True)
        class Config:
            note: str
            mode: str

        f = jax.jit(lambda x, config: x + 1, static_argnames="config")
        first, second = os.environ["TEXTS"].split(",")
        for config in (Config(first, "sum"), Config(second, "sum"), Config(second, "mean")):
            f(1.0, config)
        """,
        env={"TEXTS": "CANARY one,CANARY two"},
    )
    assert "CANARY" not in stored(place)
    assert reasons_of(place) == [
        "static argument config.note: a string became another",
        "static argument config.mode: 'sum' became 'mean'",
    ]


@each_way
def test_a_file_that_is_replaced_keeps_its_mode(place, way):
    exported = place.folder / "out.json"
    for _ in range(2):
        place.execute(*command_for(place, "work(10)", way), umask=0o022)
        place.gapscope("export", place.trace, "-o", exported, umask=0o022)
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (place.trace, exported)]
        place.trace.chmod(0o600)
        exported.chmod(0o640)
    assert modes == [0o600, 0o640]
