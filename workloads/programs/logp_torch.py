"""The cost of one scalar log density and its gradient, in PyTorch."""

from functools import partial

import torch

from gaussian import log_density_on, measure_gradient
from timing import option_parser
from torch_tools import start_torch, with_gradient

options = option_parser(__doc__, ["torch-eager", "torch-compile"]).parse_args()
framework = start_torch(options)
to_device = partial(torch.tensor, device=options.device)

gradient_at = with_gradient(log_density_on(1, to_device))
if options.variant == "torch-compile":
    gradient_at = torch.compile(gradient_at, fullgraph=True)

measure_gradient(options, framework, gradient_at, to_device)
