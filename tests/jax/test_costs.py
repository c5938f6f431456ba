"""FLOPs, missed donations and settings, from one recorded program."""

import json

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
    import json
    import jax, jax.numpy as jnp
    from jax import lax
    from jax.numpy import ones

    def mlp(layers, x):
        for w, b in layers:
            x = jax.nn.relu(x @ w + b)
        return (x**2).mean()

    def cnn(filters, x):
        axes = {"dimension_numbers": ("NHWC", "HWIO", "NHWC")}
        x = jax.nn.relu(lax.conv_general_dilated(x, filters[0], (2, 2), "SAME", **axes))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = lax.conv_general_dilated(
            x, filters[1], (1, 1), "SAME", rhs_dilation=(2, 2), feature_group_count=4, **axes)
        return jnp.tanh(lax.conv_transpose(x, filters[2], (2, 2), "SAME")).sum()

    def block(weights, x):
        q, k, v = ((jax.nn.standardize(x) @ w).reshape(2, 16, 4, 8) for w in weights[:3])
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
        return (jax.nn.gelu(x @ weights[3]) @ weights[4]).var()

    xla = {}
    for loss, *arguments in [
        (mlp, [(ones((64, 64)), ones(64))] * 3, ones((32, 64))),
        (cnn, [ones((3, 3, n, 16)) for n in (3, 4, 16)], ones((2, 32, 32, 3))),
        (block, [ones((32, 32))] * 5, ones((2, 16, 32))),
    ]:
        step = jax.jit(jax.grad(loss))
        for _ in range(2):
            jax.block_until_ready(step(*arguments))  # training
        xla[loss.__name__] = step.lower(*arguments).compile().cost_analysis()["flops"]
    print(json.dumps(xla))

    def power(x, n):
        return lax.fori_loop(0, n, lambda _, y: y @ x, x)

    def last(arrays):
        return (arrays[-1] @ arrays[-1]).sum()

    def put(buffer, i):
        return buffer.at[i].set(1)

    square, static, wide = ones((8, 8)), jax.jit(power, static_argnums=1), jax.jit(last)
    for n in (10, 20, 10):
        static(square, n)  # static
    for matrix in (ones((4, 4)), square, ones((4, 4))):
        wide([square] * 40 + [matrix])  # many leaves
    jax.jit(power)(square, 5)  # dynamic
    ahead = jax.jit(last).lower([ones((16, 16))]).compile()
    matrices = [ones((16, 16))]
    ahead(matrices)  # ahead of time
    for _ in range(2):
        lax.dot(square, square)  # eager
    jax.make_jaxpr(lambda x: static(x, 10))(square)  # only traced
    kept, given = ones((100, 8)), ones((100, 8))
    jax.jit(put)(kept, 3)  # kept
    jax.jit(put, donate_argnums=0)(given, 3)  # donated

    jax.config.update("jax_debug_infs", False)
    jax.config.update("jax_debug_nans", True)  # switched on
    jax.config.update("jax_debug_nans", val=True)
    jax.config.update(name="jax_debug_nans", val=False)  # switched off
"""


@pytest.fixture(scope="module")
def costs(new_shared_place):
    place = new_shared_place()
    done = place.run(PROGRAM, flags=["--full"], env={"JAX_DEFAULT_MATMUL_PRECISION": "highest"})
    place.xla = json.loads(done.stdout)
    return place


def attributes_where(place, condition):
    rows = place.rows(f"SELECT attributes FROM event_details WHERE {condition} ORDER BY start_ns")
    return [json.loads(attributes) for (attributes,) in rows]


def dispatches(place, text, name):
    line = place.line_with(f"# {text}")
    return attributes_where(place, f"kind = 'op' AND name = '{name}' AND line = {line}")


@pytest.mark.parametrize("model", ["mlp", "cnn", "block"])
def test_flops_agree_with_xlas_own_count(costs, model):
    flops = [call["flops"] for call in dispatches(costs, "training", model)]
    assert flops == pytest.approx([costs.xla[model]] * 2, rel=0.02)


def test_a_programs_kernels_add_up_to_it(costs):
    kernels = attributes_where(costs, "kind = 'kernel' AND attributes LIKE '%jit_mlp%'")
    flops = {kernel["hlo_op"]: kernel.get("flops", 0) for kernel in kernels}
    assert sum(flops.values()) == pytest.approx(costs.xla["mlp"], rel=0.02)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("static", "power", [10_240, 20_480, 10_240]),
        ("many leaves", "last", [128, 1024, 128]),
        ("ahead of time", "last", [8192]),
        ("eager", "dot_general", [1024, 1024]),
        ("only traced", "power", [None]),
    ],
)
def test_a_call_has_the_figures_of_the_program_that_it_ran(costs, text, name, expected):
    assert [call.get("product_flops") for call in dispatches(costs, text, name)] == expected


def test_a_loop_of_unknown_length_says_so(costs):
    assert [call.get("unknown_trips") for call in dispatches(costs, "dynamic", "power")] == [1]
    assert not any("unknown_trips" in call for call in dispatches(costs, "static", "power"))


def test_a_buffer_is_copied_unless_it_is_donated(costs):
    [kept], [donated] = dispatches(costs, "kept", "put"), dispatches(costs, "donated", "put")
    assert kept["copied_bytes"] == kept["undonated_bytes"] == 3200
    assert not donated.keys() & {"copied_bytes", "undonated_bytes"}
    assert donated["bytes_accessed"] < 3200 < kept["bytes_accessed"]


def test_settings_have_the_line_that_changed_them(costs):
    rows = costs.rows(
        "SELECT line, attributes FROM event_details "
        "WHERE name = 'setting' AND role = 'profiler' ORDER BY start_ns"
    )
    assert [(line, *json.loads(attributes).values()) for line, attributes in rows] == [
        (None, "jax_default_matmul_precision", "highest"),
        (costs.line_with("# switched on"), "jax_debug_nans", "on"),
        (costs.line_with("# switched off"), "jax_debug_nans", "off"),
    ]
