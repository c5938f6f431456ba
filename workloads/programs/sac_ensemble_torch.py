"""SAC with 25 critics in PyTorch. Each learns from the lower of two target critics of its own."""

from functools import partial

import torch

from sac_agent_torch import Agent
from sac_problem import ENSEMBLE, parse_options
from sac_training import train
from torch_tools import start_torch


def pick_in_a_loop(values: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    return torch.stack([values[pairs[critic]].amin(0) for critic in range(len(pairs))])


def pick_by_one_gather(values: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    return values[pairs].amin(1)


options = parse_options(__doc__, ["torch-loop", "torch-gather", "torch-compile"], ENSEMBLE)
agent = partial(
    Agent,
    device=options.device,
    compiled=options.variant == "torch-compile",
    pick_targets=pick_in_a_loop if options.variant == "torch-loop" else pick_by_one_gather,
)
train(options, start_torch(options), agent)
