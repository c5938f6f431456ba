"""No test's outcome may depend on the machine's load.

A live run is held to what is true at any speed: counts, names, order, exact sums, lower bounds that
a sleep guarantees, and shares of CPU time (support/tour.py). Shares of wall time, and findings that
rest on them, are asserted on a stored run (support/stored_runs.py). Tests wait for events, and a
time-out only guards against hanging.
"""

import os
import signal

import pytest

from product import BUILD, CACHE, Workplace
from stored_runs import StoredWorkplace, file_for


def pytest_addoption(parser):
    parser.addoption(
        "--record-again",
        action="store_true",
        help="record the stored runs of the chosen tests anew; do so on a quiet machine",
    )


def pytest_configure():
    # All recordings share one measurement of the CPU, and keep it out of the user's home.
    os.environ["GAPSCOPE_CACHE"] = str(CACHE)
    os.environ["XDG_CACHE_HOME"] = str(BUILD / "test-cache")
    # Under nohup, the programs that tests hang up on would inherit that it is ignored.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Or each of xdist's workers would make the shared recording.
        if "new_shared_place" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # Quick tests come last, so that the workers end together.
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture
def place(tmp_path):
    return Workplace(tmp_path)


@pytest.fixture(scope="module")
def new_shared_place(tmp_path_factory):
    """For a fixture whose recording serves several tests of its file."""
    return lambda: Workplace(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def stored(tmp_path, request):
    """As `place`, but its one run was recorded earlier."""
    return StoredWorkplace(tmp_path, file_for(request.node), request.config.option.record_again)
