"""SAC from pixels in JAX, as DrQ does it: every image is shifted at random before it is used.

The naive variant shifts each image on the host and uploads floats. The others upload bytes, a
quarter as many, and shift the whole batch on the device.
"""

from functools import partial

import jax
import jax.numpy as jnp

from jax_tools import start_jax
from sac_agent_jax import Agent
from sac_problem import LARGEST_SHIFT, PIXELS, parse_options
from sac_replay import augment_on_host
from sac_training import train


def augment_on_device(images: jax.Array, shifts: jax.Array) -> jax.Array:
    margin = (LARGEST_SHIFT, LARGEST_SHIFT)
    padded = jnp.pad(images, ((0, 0), (0, 0), margin, margin), mode="edge")

    def crop(image: jax.Array, corner: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice(image, (0, *corner), images.shape[1:])

    return jax.vmap(crop)(padded, shifts + LARGEST_SHIFT)


options = parse_options(__doc__, ["jax-naive", "jax-tuned", "jax-jit"], PIXELS)
framework = start_jax(options)
agent = partial(Agent, jitted=options.variant == "jax-jit")
if options.variant == "jax-naive":
    train(options, framework, agent, prepare=augment_on_host)
else:
    train(options, framework, partial(agent, augment=augment_on_device))
