"""The cost of one scalar log density and its gradient, in NumPy with autograd."""

import autograd
import numpy as np

from gaussian import log_density_on, measure_gradient
from numpy_tools import start_numpy
from timing import option_parser

options = option_parser(__doc__, ["numpy-autograd"]).parse_args()
framework = start_numpy(options)

gradient_at = autograd.value_and_grad(log_density_on(1, np.asarray))
measure_gradient(options, framework, gradient_at, np.asarray)
