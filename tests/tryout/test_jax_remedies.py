"""jax.jit and donation are written only where nothing that they assume can change."""

import pytest

from planned import Surveyed

pytestmark = pytest.mark.slow

PROGRAM = """
import argparse

import jax
import jax.numpy as jnp
import numpy as np

RATE = 0.01
GROUPS = [{"decay": 0.5}]
both = np.ones((2, 4, 4), dtype=np.float32)
mixing = both[0]
options = argparse.Namespace(shift=0.1)
rng = np.random.default_rng(0)


def relax(x):
    for _ in range(40):
        x = x - RATE * (x @ mixing) * GROUPS[0]["decay"] + options.shift  # busy within
    return x


def shake(x):
    return x + rng.standard_normal(4, dtype=np.float32)


@jax.jit
def remember(memory, x):
    return memory.at[0].set(x)


def halve(array):
    array *= 0.5


x, velocity, memory, history = jnp.ones(4), jnp.zeros(4), jnp.zeros((100_000, 4)), []
for step in range(9):
    x = relax(x)  # busy
    x = shake(x)  # busy
    # Friction.
    force = -jnp.tanh(x)  # busy
    velocity = 0.9 * velocity + force  # busy
    history.append(step)
    memory = remember(memory, velocity)
    if step == 5000:
        pass  # later
print(memory.sum())
"""


@pytest.fixture(scope="module")
def surveyed(new_shared_place):
    return Surveyed(new_shared_place(), PROGRAM, ["needless_copy"])


def test_a_function_and_a_loops_body_are_jitted_and_a_long_loop_is_not_unrolled(surveyed):
    assert [line for line in surveyed.plan().added("jax.jit of the statements") if line] == [
        "@jax.jit",
        "x = jax.lax.fori_loop(0, 40, lambda _, x: x - RATE * (x @ mixing) * "
        'GROUPS[0]["decay"] + options.shift, x)',
        "@jax.jit",
        "def update_velocity(x, velocity):",
        "# Friction.",
        "force = -jnp.tanh(x)",
        "velocity = 0.9 * velocity + force",
        "return velocity",
        "velocity = update_velocity(x, velocity)",
    ]


def test_noise_from_numpy_is_not_frozen(surveyed):
    assert "draws from a Generator" in surveyed.plan().refusal("jax.jit of shake")


@pytest.mark.parametrize(
    ("later", "appended"),
    [
        ("RATE /= 2", ""),
        ("options.shift = 0", ""),
        ("vars(options).update(shift=0)", ""),
        ("mixing[0, 0] = 2", ""),
        ("np.fill_diagonal(mixing, 0)", ""),
        ("halve(mixing[:2])", ""),
        ("left = mixing[:2]; left *= 3", ""),
        ("held = {'all': mixing}; held['all'][0] = 0", ""),
        ("both[0] = 0", ""),
        ("shift = options.shift; shift[0] = 0", ""),
        ("for group in GROUPS: group['decay'] = 0", ""),
        ("decay()", "def decay():\n    global RATE\n    RATE = 0\n"),
        ("pass", "@events.on('epoch')\ndef decay():\n    global RATE\n    RATE = 0\n"),
    ],
)
def test_what_a_function_reads_must_not_change_later(surveyed, later, appended):
    assert "may change" in surveyed.plan(later, appended).refusal("jax.jit of relax")


def test_reading_it_later_is_no_change(surveyed):
    assert "relax" in surveyed.plan("print(mixing.sum(), RATE)").plan["remedies"][0]["title"]


def test_an_argument_that_its_result_replaces_is_donated(surveyed):
    assert surveyed.plan().added("donate") == [
        "from functools import partial",
        "@partial(jax.jit, donate_argnums=0)",
    ]


@pytest.mark.parametrize("later", ["best = memory", "history = history + [memory]"])
def test_an_argument_that_may_be_kept_is_not_donated(surveyed, later):
    assert "may keep `memory`" in surveyed.plan(later).refusal("donate")
