"""Where scripts/common.sh keeps TensorFlow and Julia, and programs that time their own parts."""

import json
import shutil
import sys

import pytest

from product import CACHE, share

_TENSORFLOW = CACHE / "tensorflow-{}.{}".format(*sys.version_info)

TENSORFLOW_PYTHON = _TENSORFLOW / "bin/python"
JULIA = shutil.which("julia") or shutil.which(CACHE / "julia/bin/julia")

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
    """Of a stored run, whose `output` ends in its own measure of each category, in seconds."""
    spent = json.loads(output.splitlines()[-1])
    whole = sum(spent.values())
    found = {name: share(report, name) for name in spent}
    found["compute"] += share(report, "fusion_gap")
    assert found == pytest.approx({name: s / whole for name, s in spent.items()}, abs=0.08)
