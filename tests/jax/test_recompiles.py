"""Each recompile says what changed since the closest earlier one."""

import json
import re

import pytest

pytestmark = pytest.mark.slow


ONCE = "a new function object of the same code"
ALWAYS = "a new function object at every call"

PROGRAM = """
    import dataclasses, functools
    import jax, jax.numpy as jnp, numpy as np

    @functools.partial(jax.jit, static_argnames="rate")
    def update(x, extra=None, rate=0.1):
        return x * rate

    class Options:
        pass

    def ones(*shape, dtype=np.float32):
        return jax.device_put(np.ones(shape, dtype))

    x = ones(32, 8)
    update(x, None, 0.1)  # first
    update(ones(33, 8), None, 0.1)  # shape
    update(x, None, 0.099)  # static
    update(ones(33, 8, dtype=np.int32), None, 0.1)  # closest
    update(jax.device_put(x, jax.devices()[0]), None, 0.1)  # commitment
    update(x, {"a": ones(2)}, 0.1)  # structure
    update(x, {"a": ones(3)}, 0.1)  # leaf
    scale = jax.jit(lambda s, options: s * 2, static_argnums=1)
    scale(1.0, None)
    scale(np.float32(1), None)  # weakness
    scale(1.0, Options())
    scale(1.0, Options())  # identity
    with jax.default_matmul_precision("highest"):
        update(x, None, 0.1)  # setting
    for _ in range(3):
        jax.jit(lambda v: v + 1)(x)  # new function
    for _ in range(3):
        jax.lax.scan(lambda c, v: (c + 1, v), 0, x)  # eager scan
    for size in (5, 6):
        jax.lax.cos(ones(size))  # primitive
    jax.lax.cos(ones(7))  # elsewhere
    jnp.eye(5)  # one call of several primitives
    update.clear_cache()
    update(x, {"a": ones(3)}, 0.1)  # cleared

    jax.monitoring.clear_event_listeners()  # which must leave ours
    def loss(w):
        return w.sum()
    for made in (loss, jax.grad(loss), jax.vmap(loss), jax.value_and_grad(loss)):
        jax.jit(made)(x)  # transformed
    make = lambda rate: jax.jit(lambda w: w * rate)
    make(1)(x)
    make(2)(x)
    make(3)(x)  # factory
    for size in (3, 4, 5):
        jax.jit(lambda v: v - 1)(ones(size))  # both
    add = lambda a, b: a + b
    jax.jit(add)(x, x)
    jax.jit(add)(x, b=x)  # keyword
    jax.jit(add, donate_argnums=0)(ones(32, 8), x)  # option

    @dataclasses.dataclass(frozen=True)
    class Config:
        layers: int
        token: str = "SECRET"
        def __repr__(self):
            raise SystemExit("the program's own code was run")
    @functools.partial(jax.tree_util.register_dataclass, data_fields=["w"], meta_fields=["config"])
    @dataclasses.dataclass
    class Model:
        w: jax.Array
        config: Config
    apply = jax.jit(lambda model, config: model.w * 2, static_argnums=1)
    apply(Model(x, Config(1)), Config(1))
    apply(Model(x, Config(1)), Config(2))  # member
    apply(Model(x, Config(3)), Config(2))  # node
"""


@pytest.fixture(scope="module")
def recorded(new_shared_place):
    place = new_shared_place()
    place.run(PROGRAM)
    rows = place.rows(
        "SELECT line, attributes FROM event_details WHERE kind = 'compile' ORDER BY start_ns"
    )
    place.reasons = [(line, json.loads(attributes).get("reason")) for line, attributes in rows]
    return place


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("first", None),
        ("shape", "argument x: f32[32,8] became f32[33,8]"),
        ("static", "static argument rate: 0.1 became 0.099"),
        ("closest", "argument x: f32[33,8] became i32[33,8]"),
        ("commitment", "argument x: uncommitted became committed to a device"),
        ("structure", "argument extra: the structure None became {'a': *}"),
        ("leaf", "argument extra['a']: f32[2] became f32[3]"),
        ("weakness", "argument s: weakly typed became strongly typed"),
        ("identity", "static argument options: a new object, which does not equal the one before"),
        ("setting", "setting jax_default_matmul_precision: None became highest"),
        ("new function", [ONCE, ALWAYS]),
        ("eager scan", [ONCE, ALWAYS]),
        ("transformed", None),
        ("factory", ONCE),
        (
            "both",
            [
                f"{ONCE}; argument v: f32[3] became f32[4]",
                f"{ALWAYS}; argument v: f32[4] became f32[5]",
            ],
        ),
        ("keyword", "argument b: positional became a keyword"),
        ("option", "jit option donate_argnums: () became (0,)"),
        ("member", "static argument config.layers: 1 became 2"),
        ("node", "argument model (static data)[0].layers: 1 became 3"),
        ("primitive", "argument 0: f32[5] became f32[6]"),
        ("elsewhere", None),
        ("one call", None),
        (
            "cleared",
            "the arguments are alike, so JAX's cache was cleared or full, or its context changed",
        ),
    ],
)
def test_reason(recorded, case, reason):
    at_line = [text for line, text in recorded.reasons if line == recorded.line_with(f"# {case}")]
    assert at_line
    expected = [reason] if isinstance(reason, str) else reason or []
    assert [text for text in at_line if text] == expected


def test_a_value_that_did_not_change_is_not_stored(recorded):
    assert not [text for _, text in recorded.reasons if text and "SECRET" in text]


def test_a_recompile_among_calls_that_are_only_counted(place):
    done = place.run(
        """
        import time, jax, jax.numpy as jnp
        add = jax.jit(lambda a, b: a + b)
        one, longer = jnp.ones(1), [jnp.ones(size) for size in range(2, 7)]
        for b in longer:
            for _ in range(20_000):
                add(one, b=one)
            add(one, b=b)  # longer
            print(time.monotonic_ns())
        """,
        flags=["--budget", "0.01%"],
    )
    calls, compiles = (
        place.rows(
            f"SELECT start_ns, start_ns + duration_ns, {column} FROM event_details "
            f"WHERE line = {place.line_with('# longer')} AND {which} ORDER BY 1"
        )
        for column, which in [
            ("shapes", "kind = 'op' AND role = 'compiled_call'"),
            ("attributes", "name LIKE 'compile %'"),
        ]
    )
    assert place.rows("SELECT count(*) FROM events WHERE kind = 'op'")[0][0] < 50_000
    assert [shapes for *_, shapes in calls] == [f"[[1],[{size}]]" for size in range(2, 7)]
    for size, call, (start_ns, end_ns, attributes), returned_ns in zip(
        range(2, 7), calls, compiles, map(int, done.stdout.split()), strict=True
    ):
        assert call[0] <= start_ns < end_ns <= call[1] <= returned_ns
        assert re.fullmatch(
            rf"argument b: f32\[\d\] became f32\[{size}\]", json.loads(attributes)["reason"]
        )
