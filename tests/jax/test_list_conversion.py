import pytest

pytestmark = pytest.mark.slow


def test_walking_host_data_is_transfer_and_stacking_jax_arrays_is_not(place):
    place.run("""
        import time
        import jax.numpy as jnp, numpy as np
        numbers, rows = np.ones((64, 64)).tolist(), list(np.ones((1024, 8), "f4"))
        arrays = [jnp.ones(4)] * 8
        def step():
            jnp.array(numbers)  # numbers
            jnp.asarray(rows)  # rows
            for _ in range(20):  # or too few samples would fall here
                jnp.array(arrays)  # arrays
        step()
        end = time.thread_time() + 2
        while time.thread_time() < end:
            step()
    """)
    ledgers = {line["line"]: line["ledger"] for line in place.report()["lines"]}

    def transfer_share(case):
        ledger = ledgers[place.line_with(f"# {case}")]
        return ledger["transfer"] / (ledger["transfer"] + ledger["framework_overhead"])

    assert transfer_share("numbers") > 0.7 and transfer_share("rows") > 0.6
    assert transfer_share("arrays") < 0.5
