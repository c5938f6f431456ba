"""Uploads are those that happen, with all their bytes."""

import pytest

pytestmark = pytest.mark.slow


PROGRAM = """
    import jax, jax.numpy as jnp, numpy as np

    @jax.tree_util.register_pytree_node_class
    class Node:
        def __init__(self, leaf, table=None):
            self.leaf, self.table = leaf, table
        def tree_flatten(self):
            return (self.leaf,), None
        @classmethod
        def tree_unflatten(cls, _, leaves):
            return cls(*leaves)

    table, many = np.ones(1000), [np.full(250, i, "f4") for i in range(100)]
    on_device, on_host = Node(jnp.ones(8), table), Node(np.ones(8), table)
    double, total = jax.jit(lambda node: node.leaf * 2), jax.jit(sum)
    first_two = lambda xs: xs[0] + xs[1]
    pick = jax.jit(lambda named: named["a"] + 1)
    for _ in range(3):
        double(on_device)  # no leaf
        double(on_host)  # one leaf
        jax.device_put(on_device)  # put no leaf
        jax.device_put(on_host)  # put one leaf
        jax.jit(first_two)(many)  # unused
        pick({"a": many[0], "b": table}), pick({"b": table, "a": many[0]})  # either order
        total(many)  # many
        jax.device_put(many)  # put many
"""


@pytest.fixture(scope="module")
def recorded(new_shared_place):
    place = new_shared_place()
    place.run(PROGRAM, flags=["--full"])
    query = "SELECT line, sum(bytes) FROM event_details WHERE role = 'conversion' GROUP BY line"
    place.uploaded = dict(place.rows(query))
    return place


@pytest.mark.parametrize(
    ("case", "size"),
    [
        ("no leaf", 0),
        ("one leaf", 64),
        ("put no leaf", 0),
        ("put one leaf", 64),
        ("unused", 2000),
        ("either order", 2000),
        ("many", 100_000),
        ("put many", 100_000),
    ],
)
def test_bytes(recorded, case, size):
    assert recorded.uploaded.get(recorded.line_with(f"# {case}"), 0) == 3 * size
