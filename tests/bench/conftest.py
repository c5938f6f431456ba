import json
import sys

import pytest

# It reports the step times that it is told to, one set for each process, and logs how it was run.
TELLER = """
import json, os, sys
from pathlib import Path

name, times, *rest = sys.argv[1:]
log = Path("log")
earlier = log.read_text().splitlines() if log.exists() else []
run = sum(json.loads(line)["name"] == name for line in earlier)
profiled = "libgapscope" in Path("/proc/self/maps").read_text()
with log.open("a") as file:
    print(json.dumps({"name": name, "pid": os.getpid(), "profiled": profiled}), file=file)
times = [float(ns) for ns in times.split(",")]
ns = times[run % len(times)] * (float(rest[-1]) if rest else 1)
print("some other output")
print(json.dumps({
    "step_ns": [ns / 2, ns * 1.5] * 500,
    "compile_ns": 3e9,
    "values": json.loads(os.environ.get("VALUES", "[1, 2]")),
    "versions": {"teller": os.environ.get("VERSION", "1.0")},
}))
"""


class Bench:
    def __init__(self, place):
        self.place = place
        self.history = place.folder / "data/gapscope/bench-history.db"
        place.env["XDG_DATA_HOME"] = str(place.folder / "data")
        place.write(TELLER, "teller.py")

    @staticmethod
    def teller(name, times, more=""):
        command = json.dumps([sys.executable, "-S", "teller.py", name, times])
        return f"[[workload.variant]]\nname = {json.dumps(name)}\ncommand = {command}\n{more}\n"

    def define(self, *variants, head=""):
        self.place.write(f'[[workload]]\nname = "own"\n{head}\n' + "".join(variants), "own.toml")

    def __call__(self, *arguments, processes=2, profile=False, **options):
        flags = ["--processes", processes, *([] if profile else ["--no-profile"])]
        return self.place.gapscope("bench", "own.toml", *flags, *arguments, **options)

    def text(self, *arguments, **options):
        return " ".join(self(*arguments, **options).stdout.split())

    def results(self, *arguments, **options):
        document = json.loads(self("-f", "json", *arguments, **options).stdout)
        return {result["variant"]: result for result in document["gapscope"]["results"]}

    def log(self):
        return [json.loads(line) for line in (self.place.folder / "log").read_text().splitlines()]


@pytest.fixture
def bench(place):
    return Bench(place)
