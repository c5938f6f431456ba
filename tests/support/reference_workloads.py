"""The built catalog of workloads, and their programs' results."""

import json
from pathlib import Path

from product import BUILD, CACHE, PYTHON

try:
    import tomllib
except ImportError:  # before Python 3.11, pytest brings this
    import tomli as tomllib

FOLDER = BUILD / "lib/gapscope/workloads"
CATALOG = tomllib.loads((FOLDER / "catalog.toml").read_text())
WORKLOADS = {workload["name"]: workload for workload in CATALOG["workload"]}

# Compiling takes minutes, so what was compiled is kept.
ENVIRONMENT = CATALOG["environment"] | {
    "TORCHINDUCTOR_CACHE_DIR": CACHE / "kernel-cache",
    "TORCHINDUCTOR_COMPILE_THREADS": 1,
    "JAX_COMPILATION_CACHE_DIR": CACHE / "xla-cache",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
}
COMPILING_TIMEOUT_S = 3600


def command_of(workload, variant, *arguments):
    (found,) = (each for each in WORKLOADS[workload]["variant"] if each["name"] == variant)
    words = [FOLDER / found["program"], "--variant", variant, *found.get("arguments", [])]
    return [str(word) for word in (*words, *WORKLOADS[workload].get("arguments", []), *arguments)]


def results_of(place, commands):
    """From a dict of commands to one of results. Those in Python share a process."""
    scripts = {key: words for key, words in commands.items() if words[0].endswith(".py")}
    runner = Path(__file__).with_name("run_programs.py")
    lines = place.execute(
        PYTHON,
        runner,
        stdin_text=json.dumps(list(scripts.values())),
        env=ENVIRONMENT,
        timeout_s=COMPILING_TIMEOUT_S,
    ).stdout.splitlines()
    found = dict(zip(scripts, (line for line in lines if line.startswith("{")), strict=True))
    for key in commands.keys() - scripts.keys():
        found[key] = place.execute(*commands[key]).stdout
    return {key: json.loads(found[key]) for key in commands}
