"""Prints PyTorch's own peak, or fills the GPU: python memory_case.py DEVICE trains|leaks"""

import sys

import torch
from torch import nn

device, kind = sys.argv[1:]
layer = nn.TransformerEncoderLayer(512, 8, batch_first=True)
model = nn.TransformerEncoder(layer, 4).to(device)
optimizer = torch.optim.Adam(model.parameters())
# A tenth of the GPU, since other checks run beside this one.
torch.cuda.set_per_process_memory_fraction(0.1)
leak_bytes = torch.cuda.mem_get_info()[1] // 1000 if kind == "leaks" else 0
kept = []
for _ in range(200):
    optimizer.zero_grad()
    loss = model(torch.randn(32, 256, 512, device=device)).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
    kept.append(torch.empty(leak_bytes, dtype=torch.uint8, device=device))
print(torch.cuda.max_memory_allocated())
