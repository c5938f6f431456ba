"""Fit a curve with a 1-128-128-LayerNorm-1 network and Adam, in PyTorch."""

import torch
from torch import nn

from mlp_problem import LEARNING_RATE, WIDTH, initial_layers, parse_options, points
from timing import measure
from torch_tools import layer_from, start_torch

options = parse_options(__doc__, ["torch-eager", "torch-compile"])
framework = start_torch(options)

x, y = (torch.tensor(column, device=options.device) for column in points(options.batch))
first, second, last = (layer_from(*layer) for layer in initial_layers())
model = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.LayerNorm(WIDTH), last)
optimizer = torch.optim.Adam(model.to(options.device).parameters(), lr=LEARNING_RATE)


def compute_loss() -> torch.Tensor:
    return nn.functional.mse_loss(model(x), y)


def update_weights() -> None:
    optimizer.step()


if options.variant == "torch-compile":
    compute_loss = torch.compile(compute_loss, fullgraph=True)
    update_weights = torch.compile(update_weights)


def step() -> torch.Tensor:
    optimizer.zero_grad()
    loss = compute_loss()
    loss.backward()
    update_weights()
    return loss


measure(options, framework, step, values_of=lambda loss: [loss.item()])
