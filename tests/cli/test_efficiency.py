"""FLOPs of real PyTorch programs, against PyTorch's own counter."""

import pytest

PROGRAM = """
    import torch
    from torch import nn
    from torch.utils.flop_counter import FlopCounterMode

    class Residual(nn.Module):
        def __init__(self, before, after, stride):
            super().__init__()
            self.body = nn.Sequential(
                nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU(),
                nn.Conv2d(after, after, 3, 1, 1), nn.BatchNorm2d(after))
            self.skip = nn.Conv2d(before, after, 1, stride)

        def forward(self, x):
            return (self.body(x) + self.skip(x)).relu()

    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.resnet = nn.Sequential(
                nn.Conv2d(3, 8, 7, 2, 3), nn.MaxPool2d(3, 2, 1), Residual(8, 16, 1),
                Residual(16, 32, 2), nn.ConvTranspose2d(32, 32, 2, 2))
            # With dropout, attention runs as products, which PyTorch counts on a CPU too.
            self.transformer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)

        def forward(self, x):
            return self.transformer(self.resnet(x).flatten(2).mT)

    model, images = Both(), torch.randn(2, 3, 32, 32)
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    for _ in range(6):
        model(images).sum().backward()
        optimizer.step()
    with FlopCounterMode(display=False) as counter:
        model(images).sum().backward()
    print(counter.get_total_flops())
    with FlopCounterMode(display=False) as counter:
        model.resnet(images).sum().backward()
    print(counter.get_total_flops())
    """


@pytest.mark.slow
def test_flops_agree_with_pytorchs_counter(place):
    both, resnet = map(int, place.run(PROGRAM, flags=["--full"]).stdout.split())
    efficiency = place.report()["efficiency"]
    assert efficiency["flops_per_step"] == pytest.approx(both, rel=0.001)
    by_module = {row["name"]: row["flops_per_step"] for row in efficiency["modules"]}
    assert by_module["resnet"] == pytest.approx(resnet, rel=0.001)
    assert by_module["transformer"] == pytest.approx(both - resnet, rel=0.001)
    assert "1 core" in efficiency["peak_source"]
