"""Soft actor-critic on a Gymnasium environment, in PyTorch."""

from functools import partial

from sac_agent_torch import Agent
from sac_problem import STATES, parse_options
from sac_training import train
from torch_tools import start_torch

options = parse_options(__doc__, ["torch-eager", "torch-compile"], STATES)
agent = partial(Agent, device=options.device, compiled=options.variant == "torch-compile")
train(options, start_torch(options), agent)
