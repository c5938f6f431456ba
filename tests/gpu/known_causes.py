"""PyTorch loops whose cost on a GPU is known: `known_causes.py DEVICE CASE [both]`.

Each prints its median step in seconds, or with `both` that of its slow and its fixed form.
A line that a check expects is marked with its name.
"""

import json
import sys

import torch
from torch import nn

from timed_loop import seconds_a_step

DEVICE = sys.argv[1]


def trainer(model, x, y, as_graph=False, **options):
    model, x, y = model.to(DEVICE), x.to(DEVICE), y.to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), capturable=as_graph, **options)

    def learn():
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()  # line: backward
        optimizer.step()
        return loss

    if not as_graph:
        return lambda: learn().item()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            learn()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = learn()
    return lambda: graph.replay() or loss.item()


def small_mlp(fixed):
    layers = nn.Linear(1, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.LayerNorm(128)
    x = torch.linspace(-3, 3, 1024).unsqueeze(1)
    return trainer(nn.Sequential(*layers, nn.Linear(128, 1)), x, x.sin(), as_graph=fixed)


def large_transformer(_):
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    x = torch.randn(16, 512, 1024)
    return trainer(nn.TransformerEncoder(layer, 4), x, x)


def innocent_upload(_):
    matrix, index = torch.randn(4096, 4096).to(DEVICE), torch.arange(100)

    def step():
        product = matrix @ matrix  # line: product
        return product[index.to(DEVICE)]  # line: upload

    return step


def large_upload(fixed):
    images = torch.randn(64, 3, 224, 224, pin_memory=fixed).numpy()

    def step():
        images[0, 0, 0] += 1
        return torch.from_numpy(images).to(DEVICE).mean().item()  # line: large upload

    return step


def slow_python(_):
    matrix = torch.randn(1024, 1024).to(DEVICE)

    def step():
        scale = sum(i % 7 for i in range(50_000))  # line: python
        return (matrix @ matrix * scale).sum().item()

    return step


def needless_read(fixed):
    matrix, total = torch.randn(2048, 2048).to(DEVICE), torch.zeros(()).to(DEVICE)

    def step():
        for _ in range(4):
            scale = sum(i % 7 for i in range(8000))
            part = (matrix @ matrix).mean() / scale
            total.add_(part if fixed else part.item())
        return total.item()

    return step


def float32_products(fixed):
    torch.set_float32_matmul_precision("high" if fixed else "highest")
    x = torch.randn(4096, 4096)
    return trainer(nn.Sequential(nn.Linear(4096, 4096), nn.Linear(4096, 4096)), x, x)


def looped_optimizer(fixed):
    x = torch.randn(64, 64)
    options = {"fused": True} if fixed else {"foreach": False}
    return trainer(nn.Sequential(*(nn.Linear(64, 64) for _ in range(24))), x, x, **options)


CASES = (small_mlp, large_transformer, innocent_upload, large_upload, slow_python)
CASES += (needless_read, float32_products, looped_optimizer)

if __name__ == "__main__":
    make_step = next(case for case in CASES if case.__name__ == sys.argv[2])
    times = [seconds_a_step(make_step(False))]
    if "both" in sys.argv:
        times.append(seconds_a_step(make_step(True)))
    print(json.dumps(times if len(times) > 1 else times[0]))
