"""HMC on a Gaussian in NumPy, with gradients from autograd."""

import autograd
import numpy as np

from gaussian import log_density_on, measure_chain, parse_options, start_position
from hmc_sampler import draws_for, transition_of
from numpy_tools import start_numpy

options = parse_options(__doc__, ["numpy-autograd"], 1)
framework = start_numpy(options)

gradient_at = autograd.value_and_grad(log_density_on(options.dimensions, np.asarray))
transition = transition_of(gradient_at, np.where)

start = start_position(options.dimensions)
measure_chain(options, framework, transition, start, draws_for(options, np.asarray))
