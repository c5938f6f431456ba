"""NUTS on a Gaussian in PyTorch. Python builds the tree, so only its leapfrog can be compiled."""

from functools import partial

import torch

from gaussian import log_density_on, measure_chain, parse_options, start_position
from hmc_sampler import Point, leapfrog
from nuts_sampler import draws_for, transition_of
from torch_tools import start_torch, with_gradient

options = parse_options(__doc__, ["torch-eager", "torch-compile-leapfrog"], 250)
framework = start_torch(options)
to_device = partial(torch.tensor, device=options.device)
gradient_at = with_gradient(log_density_on(options.dimensions, to_device))


def advance(point: Point, step_size: torch.Tensor) -> Point:
    return leapfrog(gradient_at, point, step_size)


if options.variant == "torch-compile-leapfrog":
    advance = torch.compile(advance, fullgraph=True)

position = to_device(start_position(options.dimensions))
start = Point(position, None, *gradient_at(position))
transition, draws = transition_of(advance, to_device), draws_for(options, to_device)
measure_chain(options, framework, transition, start, draws, lambda point: point.position)
