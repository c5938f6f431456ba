"""Many launches of small kernels, or a few float32 products: python try_case.py DEVICE KIND"""

import sys

import torch
from torch import nn

device, kind = sys.argv[1:]
width, layers = {"launches": (64, 24), "products": (4096, 2)}[kind]
model = nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.Tanh()) for _ in range(layers)))
model = model.to(device).requires_grad_(False)
for _ in range(1500 if kind == "launches" else 300):
    total = model(torch.randn(width, width, device=device)).sum().item()
print(total)
