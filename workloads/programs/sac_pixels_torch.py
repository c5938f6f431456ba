"""SAC from pixels in PyTorch, as DrQ does it: every image is shifted at random before it is used.

The naive variant shifts each image on the host and uploads floats. The others upload bytes, a
quarter as many, and shift the whole batch on the device.
"""

from functools import partial

import torch

from sac_agent_torch import Agent
from sac_problem import PIXELS, parse_options
from sac_replay import augment_on_host
from sac_training import train
from torch_tools import start_torch


def augment_on_device(images: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
    count, channels, side, _ = images.shape
    places = (torch.arange(side, device=images.device) + shifts[:, :, None]).clamp(0, side - 1)
    pixels = places[:, 0, :, None] * side + places[:, 1, None, :]
    indices = pixels.view(count, 1, -1).expand(-1, channels, -1)
    return images.flatten(2).gather(2, indices).view_as(images)


options = parse_options(__doc__, ["torch-naive", "torch-tuned", "torch-compile"], PIXELS)
framework = start_torch(options)
agent = partial(Agent, device=options.device, compiled=options.variant == "torch-compile")
if options.variant == "torch-naive":
    train(options, framework, agent, prepare=augment_on_host)
else:
    train(options, framework, partial(agent, augment=augment_on_device))
