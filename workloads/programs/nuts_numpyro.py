"""NUTS on a Gaussian in NumPyro, which builds the tree in a loop and so can jit all of it."""

import jax
import numpyro
from numpyro.infer.hmc import NUTS, HMCState

from gaussian import STEP_SIZE, log_density_on, measure_chain, parse_options, start_position
from jax_tools import start_jax
from nuts_sampler import DEEPEST_TREE, step_keys

options = parse_options(__doc__, ["numpyro"], 250)
framework = start_jax(options)
framework.versions["numpyro"] = numpyro.__version__
# The default since JAX 0.5, and the kind of key that the recursive sampler repeats.
jax.config.update("jax_threefry_partitionable", True)

log_density = log_density_on(options.dimensions, jax.device_put)
kernel = NUTS(
    potential_fn=lambda x: -log_density(x),
    step_size=STEP_SIZE,
    adapt_step_size=False,
    adapt_mass_matrix=False,
    max_tree_depth=DEEPEST_TREE,
)


def transition(state: HMCState, key: jax.Array) -> HMCState:
    return kernel.sample(state._replace(rng_key=key), (), {})


keys = [jax.device_put(key) for key in step_keys(options.draws)]
position = jax.device_put(start_position(options.dimensions))
start = kernel.init(keys[0], num_warmup=0, init_params=position)
measure_chain(options, framework, jax.jit(transition), start, keys, lambda state: state.z)
