"""PyTorch pairs written after the prices were set: they must never be used to adjust them."""

import copy
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairing import Step, main, pair


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index in range(len(widths) - 1):
        layers += [nn.Linear(widths[index], widths[index + 1]), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def encoder(width: int) -> nn.Module:
    return nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    torch.autograd.backward(loss)
    optimizer.step()
    optimizer.zero_grad()


@pair
def spelled_attention() -> Step:
    project, feed, tokens = nn.Linear(128, 384), mlp(128, 512, 128), torch.randn(2, 512, 128)

    def step(fixed: bool) -> object:
        with torch.no_grad():
            query, key, value = project(tokens).view(2, 512, 3, 4, 32).permute(2, 0, 3, 1, 4)
            if fixed:
                mixed = functional.scaled_dot_product_attention(query, key, value)
            else:
                mixed = (query @ key.transpose(-2, -1) / 32**0.5).softmax(-1) @ value
            return feed(tokens + mixed.transpose(1, 2).reshape(2, 512, 128))

    return step


@pair
def channels_first_stem() -> Step:
    model = nn.Sequential(
        nn.Conv2d(16, 64, 1),
        nn.ReLU(inplace=True),
        nn.Conv2d(64, 64, 3, padding=1, groups=64),
        nn.ReLU(inplace=True),
        nn.Conv2d(64, 32, 1),
        nn.Conv2d(32, 32, 3, stride=2, padding=1),
    )
    models, images = [model, copy.deepcopy(model)], torch.randn(8, 16, 56, 56)
    for weight in models[True].parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    batches = [images, images.to(memory_format=torch.channels_last)]

    def step(fixed: bool) -> object:
        with torch.no_grad():
            return models[fixed](batches[fixed]).mean((2, 3))

    return step


@pair
def item_table_gradient() -> Step:
    models = [
        nn.Sequential(nn.Embedding(80_000, 48, sparse=sparse), nn.Flatten(), mlp(384, 512, 256, 1))
        for sparse in (False, True)
    ]
    optimizers = [torch.optim.SGD(model.parameters(), lr=1e-4) for model in models]
    items, ratings = torch.randint(80_000, (256, 8)), torch.randn(256, 1)
    return lambda fixed: descend(
        optimizers[fixed], functional.mse_loss(models[fixed](items), ratings)
    )


@pair
def one_request_at_a_time() -> Step:
    tower, requests, catalogue = mlp(768, 1024, 256), torch.randn(48, 768), torch.randn(8000, 256)

    def step(fixed: bool) -> object:
        with torch.no_grad():
            queries = tower(requests) if fixed else torch.cat([tower(r) for r in requests.split(1)])
            return (queries @ catalogue.T).amax(-1)

    return step


@pair
def memory_bank_copy() -> Step:
    model, inputs = mlp(512, 1024, 128), torch.randn(256, 512)
    banks, slots = [torch.randn(40_000, 128) for _ in range(2)], torch.randperm(40_000)[:256]

    def step(fixed: bool) -> object:
        with torch.no_grad():
            features = functional.normalize(model(inputs))
            if fixed:
                banks[fixed].index_copy_(0, slots, features)
            else:
                banks[fixed] = banks[fixed].index_copy(0, slots, features)
            return features

    return step


@pair
def rollout_grown_by_cat() -> Step:
    cell, inputs = nn.Linear(128, 128), torch.randn(96, 64, 128)

    def step(fixed: bool) -> object:
        with torch.no_grad():
            state, history, states = torch.zeros(64, 128), torch.empty(0, 64, 128), []
            for drive in inputs:
                state = torch.tanh(cell(state) + drive)
                if fixed:
                    states.append(state)
                else:
                    history = torch.cat([history, state[None]])
            return torch.stack(states) if fixed else history

    return step


@pair
def decoding_without_cache() -> Step:
    embed, project, head = nn.Embedding(2000, 128), nn.Linear(128, 384), nn.Linear(128, 2000)
    feed, prompt = mlp(128, 512, 128), torch.randint(2000, (4, 24))

    def step(fixed: bool) -> object:
        with torch.no_grad():
            tokens = functional.pad(prompt, (0, 16))
            cache, start = torch.empty(2, 4, 4, 40, 32), 0
            for end in range(24, 40):
                x = embed(tokens[:, start:end])
                heads = project(x).view(4, -1, 3, 4, 32).permute(2, 0, 3, 1, 4)
                query, key, value = heads
                if fixed:
                    cache[:, :, :, start:end] = heads[1:]
                    key, value = cache[:, :, :, :end]
                mixed = functional.scaled_dot_product_attention(
                    query, key, value, is_causal=not start
                )
                x = x + mixed.transpose(1, 2).flatten(2)
                tokens[:, end] = head((x + feed(x))[:, -1]).argmax(-1)
                start = end if fixed else 0
            return tokens

    return step


@pair
def unfrozen_backbone() -> Step:
    backbones = [mlp(512, 768, 768, 256).requires_grad_(learns) for learns in (True, False)]
    heads = [mlp(256, 256, 10) for _ in range(2)]
    optimizers = [torch.optim.SGD(head.parameters(), lr=1e-4) for head in heads]
    inputs, labels = torch.randn(192, 512), torch.randint(10, (192,))

    def step(fixed: bool) -> None:
        logits = heads[fixed](backbones[fixed](inputs))
        descend(optimizers[fixed], functional.cross_entropy(logits, labels))
        backbones[fixed].zero_grad()

    return step


@pair
def evaluation_with_graph() -> Step:
    blocks = [nn.Sequential(nn.LayerNorm(48), mlp(48, 48, 48)) for _ in range(8)]
    head, batches = nn.Linear(48, 10), torch.randn(16, 16, 48)
    labels = torch.randint(10, (16,))

    def step(fixed: bool) -> object:
        losses = []
        with torch.set_grad_enabled(not fixed):
            for x in batches:
                for block in blocks:
                    x = x + block(x)
                losses.append(functional.cross_entropy(head(x), labels))
            return torch.stack(losses).mean().item()

    return step


@pair
def padded_to_the_limit() -> Step:
    embed, layer, head = nn.Embedding(5000, 128, padding_idx=0), encoder(128), mlp(128, 1024, 2000)
    lengths = torch.tensor([12, 17, 21, 26, 30, 33, 41, 48] * 2)
    padded = torch.randint(1, 5000, (16, 128)) * (torch.arange(128) < lengths[:, None])
    batches = [padded, padded[:, :48].contiguous()]

    def step(fixed: bool) -> object:
        with torch.no_grad():
            tokens = batches[fixed]
            return head(layer(embed(tokens), src_key_padding_mask=tokens == 0)[:, 0])

    return step


@pair
def anomaly_mode_left_on() -> Step:
    models = [mlp(256, 512, 512, 256, 10) for _ in range(2)]
    optimizers = [torch.optim.SGD(model.parameters(), lr=1e-4) for model in models]
    inputs, labels = torch.randn(192, 256), torch.randint(10, (192,))

    def step(fixed: bool) -> None:
        with torch.autograd.set_detect_anomaly(not fixed):
            descend(optimizers[fixed], functional.cross_entropy(models[fixed](inputs), labels))

    return step


@pair
def teacher_average_loop() -> Step:
    student = nn.Sequential(
        *[nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32)) for _ in range(96)]
    )
    teachers, inputs = [copy.deepcopy(student) for _ in range(2)], torch.randn(64, 32)
    weights: list[Tensor] = list(student.parameters())
    averages: list[list[Tensor]] = [list(teacher.parameters()) for teacher in teachers]

    def step(fixed: bool) -> object:
        with torch.no_grad():
            if fixed:
                torch._foreach_lerp_(averages[fixed], weights, 0.01)
            else:
                for average, weight in zip(averages[fixed], weights, strict=True):
                    average.mul_(0.99).add_(weight, alpha=0.01)
            return teachers[fixed](inputs)

    return step


@pair
def unfused_adamw() -> Step:
    models = [nn.Sequential(*[encoder(64) for _ in range(6)]) for _ in range(2)]
    optimizers = [
        torch.optim.AdamW(models[False].parameters(), lr=1e-5, foreach=False),
        torch.optim.AdamW(models[True].parameters(), lr=1e-5, fused=True),
    ]
    inputs, targets = torch.randn(2, 16, 64), torch.randn(2, 16, 64)
    return lambda fixed: descend(
        optimizers[fixed], functional.mse_loss(models[fixed](inputs), targets)
    )


if __name__ == "__main__":
    main(time.thread_time)  # with one thread, this is wall time less the machine's other load
