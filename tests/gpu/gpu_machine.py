"""Builds and runs the programs beside this file, alone or recorded, within one deadline."""

import importlib.util
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent
LONGEST_COMMAND_S = 100
LONGEST_NATIVE_COMMAND_S = 20
LONGEST_TRY_S = 215


class Skipped(Exception):
    """The machine lacks something that a check needs."""


def require(*modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise Skipped(f"{module} is not installed")


@dataclass
class Run:
    machine: "Machine"
    path: Path
    returncode: int
    stdout: str
    stderr: str

    @property
    def result(self):
        return json.loads(self.stdout.splitlines()[-1])

    @cached_property
    def report(self):
        command = [self.machine.gapscope, "report", self.path, "--format", "json"]
        return json.loads(self.machine.run(command).stdout)

    @property
    def kernels(self):
        return self.report["totals"]["kernels"]["count"]

    @property
    def warnings(self):
        return self.report["capture"]["warnings"]

    def rows(self, query):
        with closing(sqlite3.connect(self.path)) as database:
            return database.execute(query).fetchall()


@dataclass
class Machine:
    build: Path
    scratch: Path
    deadline: float
    device: str = "cuda"
    nvcc_options: tuple = ("-arch=native",)
    load_s: int = 60
    compiled: dict = field(default_factory=dict)
    runs: int = 0

    @property
    def gapscope(self):
        return self.build / "bin/gapscope"

    def cuda(self, source, *options):
        """The path of that source's executable."""
        if shutil.which("nvcc") is None:
            raise Skipped("nvcc is not on PATH")
        if source not in self.compiled:
            output = self.scratch / Path(source).stem
            flags = "-g", "-O2", "-std=c++17", *self.nvcc_options, *options
            self.run(["nvcc", *flags, HERE / source, "-ldl", "-o", output])
            self.compiled[source] = output
        return self.compiled[source]

    def python(self, framework, *arguments, script=None):
        require(framework)
        device = [self.device] if framework == "torch" else []
        return [sys.executable, HERE / (script or f"{framework}_cases.py"), *device, *arguments]

    def workload(self, program, *modules):
        require(*modules)
        path = self.build / "lib/gapscope/workloads/programs" / program
        return [sys.executable, path, "--device", self.device]

    def run(self, command, codes=(0,), **variables):
        """Fails unless the exit code is among `codes`; None allows any."""
        is_native = any(part in self.compiled.values() for part in command)
        usual_s = LONGEST_NATIVE_COMMAND_S + self.load_s * ("threads" in command)
        longest_s = LONGEST_TRY_S if "try" in command else LONGEST_COMMAND_S
        limit_s = min(usual_s if is_native else longest_s, self.deadline - time.monotonic())
        if limit_s <= 0:
            raise TimeoutError("the time for all checks has run out")
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # checks may share the GPU
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as child:
            try:
                stdout, stderr = child.communicate(timeout=limit_s)
            except subprocess.TimeoutExpired as hang:
                raise TimeoutError(f"{hang}; it wrote {(hang.stderr or b'')[-1500:]}") from None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
        with (self.scratch / "output.txt").open("a") as log:
            print(*command, f"\n{stderr}", file=log)
        if codes is not None and child.returncode not in codes:
            raise RuntimeError(f"{command} ended with {child.returncode}; see output.txt")
        return Run(self, None, child.returncode, stdout, stderr)

    def record(self, command, codes=(0,), bare=False, **variables):
        self.runs += 1
        path = self.scratch / f"{self.runs}.db"
        if bare:
            collector = self.build / "lib/gapscope/libgapscope.so"
            run = self.run(command, codes, LD_PRELOAD=collector, GAPSCOPE_OUTPUT=path, **variables)
            self.run([self.gapscope, "sql", path, "SELECT 1"])  # waits for the recorder
        else:
            run = self.run([self.gapscope, "run", "-o", path, "--", *command], codes, **variables)
        run.path = path
        return run

    def try_fixes(self, script, *arguments):
        require("torch")
        if self.run([sys.executable, "-E", "-c", "import libcst"], None).returncode != 0:
            raise Skipped("libcst is not installed in the environment itself")
        folder = self.scratch / f"try-{'-'.join(arguments)}"
        folder.mkdir()
        shutil.copy(HERE / script, folder)
        options = "--format", "json", "--time-limit", f"{LONGEST_TRY_S - 10}s"
        program = sys.executable, script, *arguments
        return json.loads(
            self.run(["env", "-C", folder, self.gapscope, "try", *options, *program]).stdout
        )
