"""Runs the built product as a user would."""

import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GAPSCOPE_BUILD", ROOT / "build/dev")).resolve()
EXECUTABLE = BUILD / "bin/gapscope"
COLLECTOR = BUILD / "lib/gapscope/libgapscope.so"
PACKAGES = BUILD / "lib/site-packages"
# The interpreter under test, which need not be the one that runs pytest.
PYTHON = os.environ.get("GAPSCOPE_TEST_PYTHON", sys.executable)
_HOME_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("GAPSCOPE_CACHE") or _HOME_CACHE / "gapscope")
# Only a guard against hanging.
TIMEOUT_S = 600


class Workplace:
    """A folder in which programs are written, recorded and reported on."""

    def __init__(self, folder):
        self.folder = folder
        self.trace = folder / "run.db"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GAPSCOPE_")}
        self.env["OMP_NUM_THREADS"] = "1"

    def write(self, source, name="program.py"):
        path = self.folder / name
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    def start(self, *command, env=None, **options):
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.env | {k: str(v) for k, v in (env or {}).items()},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def execute(self, *command, code=0, stdin_text="", timeout_s=TIMEOUT_S, **options):
        with self.start(*command, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin_text, timeout=timeout_s)
            finally:
                process.kill()
        assert process.returncode == code, stderr
        return subprocess.CompletedProcess(command, code, stdout, stderr)

    def gapscope(self, *arguments, **options):
        return self.execute(EXECUTABLE, *arguments, **options)

    def run(
        self, source, *arguments, flags=(), interpreter=(PYTHON,), name="program.py", **options
    ):
        command = *interpreter, self.write(source, name), *arguments
        return self.gapscope("run", "-o", self.trace, *flags, *command, **options)

    def preloaded(self, *command, env=None, **options):
        bare = {"LD_PRELOAD": COLLECTOR, "GAPSCOPE_OUTPUT": self.trace.name}
        return self.execute(*command, env=bare | (env or {}), **options)

    def report(self, trace=None):
        report = json.loads(self.gapscope("report", trace or self.trace, "--format", "json").stdout)
        assert sum(report["ledger"].values()) == report["steady_ns"]
        return report

    def rows(self, query):
        """Through Python's own SQLite, once the product has seen the trace finished."""
        self.gapscope("sql", self.trace, "SELECT 1")
        with closing(sqlite3.connect(self.trace)) as database:
            return database.execute(query).fetchall()

    def line_with(self, text, name="program.py"):
        lines = (self.folder / name).read_text().splitlines()
        (number,) = (n for n, line in enumerate(lines, 1) if text in line)
        return number


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def fewest_steps(rounds):
    """A loop's first round is start-up, and a hiccup can add ten more, as docs/ledger.md says."""
    return rounds - 1 - 10


def share(report, *categories):
    return sum(report["ledger"][name] for name in categories) / report["steady_ns"]


def top_line(report, category):
    return max(report["lines"], key=lambda line: line["ledger"][category])["line"]
