"""Where scripts/common.sh keeps TensorFlow and Julia, and programs that time their own parts."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from product import share

_HOME_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_CACHE = Path(os.environ.get("GAPSCOPE_CACHE") or _HOME_CACHE / "gapscope")
_TENSORFLOW = _CACHE / "tensorflow-{}.{}".format(*sys.version_info)

TENSORFLOW_PYTHON = _TENSORFLOW / "bin/python"
JULIA = shutil.which("julia") or shutil.which(_CACHE / "julia/bin/julia")

needs_tensorflow = pytest.mark.skipif(
    not any(_TENSORFLOW.glob("lib/*/site-packages/tensorflow")),
    reason="TensorFlow is not installed; scripts/test does that where PyPI has it for this Python",
)
needs_julia = pytest.mark.skipif(JULIA is None, reason="neither julia nor micromamba is on PATH")

# To follow the definition of `multiply`.
PYTHON_SPLIT = """
import json, time
spent = {"wait": 0.0, "user_code": 0.0, "compute": 0.0}
for _ in range(3):
    multiply()
for _ in range(60):
    t0 = time.perf_counter()
    time.sleep(0.006)
    t1 = time.perf_counter()
    total = sum(i * i % 7 for i in range(150_000))
    t2 = time.perf_counter()
    multiply()
    t3 = time.perf_counter()
    spent["wait"] += t1 - t0
    spent["user_code"] += t2 - t1
    spent["compute"] += t3 - t2
print(json.dumps(spent))
"""


def assert_split_is_found(report, output):
    """`output` ends in the seconds that the program has measured for each category."""
    spent = json.loads(output.splitlines()[-1])
    whole = sum(spent.values())
    found = {name: share(report, name) for name in spent}
    found["compute"] += share(report, "fusion_gap")
    # On a crowded machine a sleeper wakes late. It times that as sleep, and the ledger gives it to
    # the code that was held up, so only the ratio of the other two can be compared.
    if any("crowded" in warning for warning in report["capture"]["warnings"]):
        assert found["wait"] > 0.02
        assert sum(found.values()) > 0.85
        del spent["wait"], found["wait"]
        whole = sum(spent.values()) / sum(found.values())
    assert found == pytest.approx({name: s / whole for name, s in spent.items()}, abs=0.08)
