"""Teach a small transformer to sort digits."""

import torch
from torch import nn

torch.manual_seed(0)
torch.autograd.set_detect_anomaly(True)  # from when the loss was NaN

digits = torch.randint(10, (6400, 8))
layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
embedding, encoder = nn.Embedding(80, 32), nn.TransformerEncoder(layer, 2)
model = nn.Sequential(embedding, encoder, nn.Linear(32, 10))
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

for batch in digits.split(16):
    scores = model(batch + 10 * torch.arange(8))  # a token for each digit at each position
    loss = nn.functional.cross_entropy(scores.transpose(1, 2), batch.sort().values)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"final loss: {loss.item():.3f}")
