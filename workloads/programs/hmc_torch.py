"""HMC on a Gaussian in PyTorch: eager, with the gradient compiled, or compiled whole."""

from functools import partial

import torch

from gaussian import log_density_on, measure_chain, parse_options, start_position
from hmc_sampler import draws_for, transition_of
from torch_tools import start_torch, with_gradient

options = parse_options(__doc__, ["torch-eager", "torch-compile-gradient", "torch-compile"], 1)
framework = start_torch(options)
to_device = partial(torch.tensor, device=options.device)

gradient_at = with_gradient(log_density_on(options.dimensions, to_device))
if options.variant == "torch-compile-gradient":
    gradient_at = torch.compile(gradient_at, fullgraph=True)

transition = transition_of(gradient_at, torch.where)
if options.variant == "torch-compile":
    transition = torch.compile(transition, fullgraph=True)

start = to_device(start_position(options.dimensions))
measure_chain(options, framework, transition, start, draws_for(options, to_device))
