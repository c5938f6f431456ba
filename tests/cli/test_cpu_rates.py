"""Every way of recording gives the trace this CPU's rates."""

import pytest

from product import PACKAGES, PYTHON

pytestmark = pytest.mark.slow

WORK = "sum(range(3_000_000))"
RATES = "SELECT key, value FROM metadata WHERE key LIKE 'cpu%'"


def record(place, way):
    if way == "run":
        place.run(WORK)
    elif way == "preloaded":
        marked = place.write(f"import gapscope\ngapscope.step()\n{WORK}")
        place.preloaded(PYTHON, marked, env={"PYTHONPATH": PACKAGES})
    else:
        block = f"import gapscope\nwith gapscope.record('run.db', quiet=True): {WORK}"
        place.execute(PYTHON, place.write(block), env={"PYTHONPATH": PACKAGES})
    return dict(place.rows(RATES))


@pytest.mark.parametrize("way", ["run", "preloaded", "package"])
def test_a_trace_has_the_rates_which_are_measured_once(place, way):
    place.env["XDG_CACHE_HOME"] = str(place.folder / "cache")
    first = record(place, way)
    assert float(first["cpu_core_flops_per_s"]) > 0
    # A disturbed measurement is not kept.
    if list(place.folder.glob("cache/gapscope/cpu-*")):
        assert record(place, "run") == first


def test_a_missing_home_is_not_made(place):
    del place.env["XDG_CACHE_HOME"]
    place.env["HOME"] = str(place.folder / "missing")
    assert int(record(place, "run")["cpu_cores"]) >= 1
    assert not (place.folder / "missing").exists()
