"""XLA's CPU executor as a device: its kernels, and the ledger that follows from them."""

import json

import pytest

from product import PYTHON, share, top_line
from tour import Tour

HEAVY = """
    import sys, time
    import jax, jax.numpy as jnp

    @jax.jit
    def heavy(x):
        y = x @ x  # product
        return jnp.tanh(y) / 512  # fusion

    x, previous = jnp.full((512, 512), 1e-3), None
    for _ in range(STEPS):
        x = heavy(x)  # launch
        THEN
    x.block_until_ready()
"""


def run_heavy(place, steps, then, flags=()):
    place.run(HEAVY.replace("STEPS", str(steps)).replace("THEN", then), flags=flags)
    return place.report()


@pytest.mark.slow
def test_a_read_is_charged_to_the_computation_that_it_waits_for(place):
    report = run_heavy(place, 40, "x.__array__()  # read", ["--full"])
    assert max(report["ledger"], key=report["ledger"].get) == "compute"
    assert top_line(report, "compute") == place.line_with("# launch")
    reads = [wait for wait in report["waits"] if wait["name"] == "np.asarray(jax.Array)"]
    assert {wait["line"] for wait in reads} == {place.line_with("# read")}

    kernels = place.rows(
        "SELECT role, line, bytes, count(*) FROM event_details WHERE kind = 'kernel' "
        "AND attributes LIKE '%jit_heavy%' GROUP BY name ORDER BY line"
    )
    matrix_bytes = 512 * 512 * 4
    assert [row[:3] for row in kernels] == [
        ("matmul", place.line_with("# product"), 2 * matrix_bytes),
        ("fused", place.line_with("# fusion"), 2 * matrix_bytes),
    ]
    assert [row[3] for row in kernels] == [40, 40]


@pytest.mark.parametrize(
    "then",
    [
        "time.sleep(0.0002)",
        "time.sleep(0.0002); previous is None or previous.block_until_ready(); previous = x",
    ],
    ids=["never waiting", "waiting for the step before"],
)
def test_host_work_behind_a_busy_executor_costs_nothing(stored, then):
    report = run_heavy(stored, 120, then)
    assert share(report, "compute") > 10 * share(report, "wait", "unattributed")
    assert top_line(report, "compute") == stored.line_with("# launch")


def test_an_idle_executor_hides_nothing(stored):
    report = run_heavy(stored, 8, "time.sleep(0.15)")
    assert share(report, "wait") > 0.6


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_numpy_argument_is_transfer(stored, dtype):
    stored.run(f"""
        import jax, numpy as np
        data = np.ones(4_000_001, np.{dtype})[1:]  # unaligned, so that JAX cannot borrow it
        head = jax.jit(lambda x: x[:4096].sum())
        for _ in range(40):
            head(data).block_until_ready()  # upload
    """)
    report = stored.report()
    assert share(report, "transfer") > 2 * share(report, "compute")
    assert top_line(report, "transfer") == stored.line_with("# upload")
    assert report["operators"][0]["name"] == "<lambda>"


SET_UP = """
    import jax, numpy as np
    head = jax.jit(lambda x: x[:4096].sum())
    # Unaligned, so that JAX cannot borrow them.
    doubles, singles = np.ones(4_000_001, "f8")[1:], np.ones(4_000_001, "f4")[1:]
    head(doubles), head(singles).block_until_ready()
"""
STOPS = """
    time.sleep(0.3)  # idle
    for _ in range(40): head(doubles).block_until_ready()  # doubles
    for _ in range(40): head(singles).block_until_ready()  # singles
"""


@pytest.fixture(scope="module")
def tour(new_shared_place):
    return Tour(new_shared_place(), SET_UP, STOPS, flags=["--full"])


@pytest.mark.slow
class TestTour:
    def test_a_sleep_beside_an_idle_executor_is_a_wait(self, tour):
        assert tour.share_at("# idle", "wait") > 0.5

    @pytest.mark.parametrize("text", ["# doubles", "# singles"])
    def test_the_callers_work_on_a_numpy_argument_is_transfer(self, tour, text):
        assert tour.share_at(text, "transfer") > tour.share_at(text, "user_code", "wait")


@pytest.mark.slow
def test_tiny_dispatches_are_overhead_and_are_recorded_in_windows(place):
    source = """
        import jax, jax.numpy as jnp
        tiny, x = jax.jit(lambda x: x + 1), jnp.ones(4)
        for _ in range(100_000):
            x = tiny(x)
    """
    # The budget grows with wall time, so only a tiny one is too small on any machine.
    place.run(source, flags=["--budget", "0.01%"])
    report = place.report()
    assert share(report, "framework_overhead") > 0.6
    assert 0 < report["capture"]["coverage"] < 1


@pytest.mark.parametrize(
    ("flags", "steps"), [(["--budget", "0.01%"], 8000), (["--full"], 500)], ids=["windows", "full"]
)
def test_waking_the_executor_for_a_short_program_is_no_compute(stored, flags, steps):
    source = f"""
        import jax
        square = jax.jit(lambda x: jax.numpy.tanh(x @ x))
        x = jax.numpy.ones((32, 32))
        for _ in range({steps}):
            x = square(x).block_until_ready()
    """
    stored.run(source, flags=flags)
    report = stored.report()
    assert share(report, "compute") < share(report, "framework_overhead")


@pytest.mark.slow
def test_a_long_compiled_loop_does_not_flood_even_with_full(place):
    source = """
        import json, resource
        import jax, jax.numpy as jnp

        @jax.jit
        def loop(x, count):
            return jax.lax.fori_loop(0, count, lambda i, v: jnp.roll(jnp.sin(v), i), x)

        x = jnp.ones(512)
        for _ in range(3):
            (x + 1).block_until_ready()  # leaves a window open
            loop(x, 200_000).block_until_ready()  # loop
        print(json.dumps(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000))
    """
    plain_mb = json.loads(place.execute(PYTHON, place.write(source)).stdout)
    assert json.loads(place.run(source, flags=["--full"]).stdout) < plain_mb + 64
    assert top_line(place.report(), "compute") == place.line_with("# loop")
