"""The cost of one scalar log density and its gradient, in JAX."""

import jax

from gaussian import log_density_on, measure_gradient
from jax_tools import start_jax
from timing import option_parser

options = option_parser(__doc__, ["jax-eager", "jax-jit"]).parse_args()
framework = start_jax(options)

gradient_at = jax.value_and_grad(log_density_on(1, jax.device_put))
if options.variant == "jax-jit":
    gradient_at = jax.jit(gradient_at)

measure_gradient(options, framework, gradient_at, jax.device_put)
