import pytest

from other_frameworks import PYTHON_SPLIT, assert_split_is_found
from product import PYTHON, share, top_line
from tour import Tour

PRODUCTS = """
import numpy as np
a = np.random.default_rng(0).random((640, 640), np.float32)
def multiply():
    return a @ a @ a
"""


def test_a_known_split_is_found(stored):
    output = stored.run(PRODUCTS + PYTHON_SPLIT).stdout
    report = stored.report()
    assert_split_is_found(report, output)
    assert top_line(report, "compute") == stored.line_with("a @ a")


def test_without_a_framework_numpy_is_compute(place):
    tour = Tour(place, PRODUCTS, "for _ in cpu_seconds(0.3): multiply()")
    assert tour.share_at("a @ a", "compute") > 0.8


@pytest.mark.slow
def test_beside_a_framework_numpy_is_the_programs_own(place):
    tour = Tour(place, "import jax" + PRODUCTS, "for _ in cpu_seconds(0.3): multiply()")
    assert tour.share_at("a @ a", "user_code") > 0.8
    assert share(tour.report, "compute") == 0


@pytest.mark.slow
def test_autograd_gives_steps_and_is_overhead_on_small_arrays(place):
    source = """
        import autograd.numpy as np
        from autograd import grad
        def loss(x):
            for _ in range(20):
                x = np.tanh(x * 0.5)
            return np.sum(x)
        x = np.ones(4)
        for _ in range(1000):
            x = x - 0.1 * grad(loss)(x)
        print(x.shape)
        """
    assert place.preloaded(PYTHON, place.write(source)).stdout == "(4,)\n"
    report = place.report()
    assert 985 <= report["steps"]["count"] <= 1000
    assert share(report, "framework_overhead") > 0.6
