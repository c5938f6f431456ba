"""Each remedy is written where its conditions hold, and refused where later code breaks them."""

import pytest

from planned import Surveyed, run_trial
from product import Workplace

pytestmark = pytest.mark.slow

PROGRAM = """
import random

import torch
from torch import nn

torch.autograd.set_detect_anomaly(True)
NOISE = 0.1


class Images(torch.utils.data.Dataset):
    def __init__(self):
        self.scale = 1.0

    def __len__(self):
        return 16

    def __getitem__(self, index):
        return self.scale * torch.rand(3, 8, 8) + NOISE * random.random(), index


class Backbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, images):
        return self.conv(images).view(len(images), -1)


def train(parameters):
    optimizer = torch.optim.SGD(p for p in parameters)
    for epoch in range(3):
        for images, index in loader:  # busy
            features = backbone(images)  # busy
            wanted = teacher(images)  # busy
            loss = (head(features) + table(index) - wanted.detach()[:, :4]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if epoch == 100:
            pass  # later


images = Images()
loader = torch.utils.data.DataLoader(
    images,
    batch_size=4,  # small
    shuffle=True,
)
backbone, teacher = Backbone(), Backbone()
head, table = nn.Linear(144, 4), nn.Embedding(60_000, 4)
train([*head.parameters(), *table.parameters()])  # entry
"""


@pytest.fixture(scope="module")
def surveyed(new_shared_place):
    findings = ["per_parameter_optimizer", "dense_embedding_gradient"]
    return Surveyed(new_shared_place(), PROGRAM, findings, gc_share=0.2)


@pytest.mark.parametrize(
    ("title", "lines"),
    [
        ("anomaly", ["torch.autograd.set_detect_anomaly(False)"]),
        ("gc.freeze", ["import gc", "gc.freeze()"]),
        ("SGD(fused", ["optimizer = torch.optim.SGD((p for p in parameters), fused=True)"]),
        ("Embedding", ["head, table = nn.Linear(144, 4), nn.Embedding(60_000, 4, sparse=True)"]),
        ("num_workers", ["num_workers=2,", "persistent_workers=True,"]),
        ("requires_grad", ["backbone.requires_grad_(False)"]),
        ("torch.no_grad", ["with torch.no_grad():", "wanted = teacher(images)"]),
        ("torch.compile", ["backbone.compile()", "teacher.compile()"]),
        (
            "channels_last",
            [
                "return self.conv(images).reshape(len(images), -1)",
                "backbone.to(memory_format=torch.channels_last)",
                "teacher.to(memory_format=torch.channels_last)",
            ],
        ),
    ],
)
def test_the_edit_is_what_a_person_would_write(surveyed, title, lines):
    assert surveyed.plan().added(title) == lines


@pytest.mark.parametrize(
    ("title", "later", "reason"),
    [
        ("SGD(fused", "head.weight.grad = features.t()", "sets .grad"),
        ("Embedding", "nn.utils.clip_grad_norm_(parameters, 1)", "clip_grad_norm_"),
        ("Embedding", "optimizer = torch.optim.Adam(parameters)", "another optimizer"),
        ("Embedding", "optimizer.param_groups[0]['weight_decay'] = 0.1", "weight_decay"),
        ("Embedding", "for group in optimizer.param_groups: group.update(late)", "weight_decay"),
        ("gc.freeze", "global teacher; del teacher", "being collected"),
        ("anomaly", "with suppress(FloatingPointError): pass", "rely on"),
        (
            "requires_grad",
            "from torch.nn.utils import clip_grad_norm_ as c; c(all, 1)",
            "clip_grad",
        ),
        ("num_workers", "loader.dataset.scale = 2", "`.scale`"),
        ("num_workers", "loader.dataset.indices = [0]", "change the dataset"),
        ("num_workers", "global NOISE; NOISE = 0", "`NOISE`"),
        ("requires_grad", "optimizer.add_param_group(backbone)", "add_param_group"),
        ("requires_grad", "nn.utils.clip_grad_norm_(backbone.parameters(), 1)", "clip_grad_norm_"),
        ("torch.compile", "loss.backward(create_graph=True)", "create_graph"),
        ("torch.compile", "backbone.conv.register_forward_hook(print)", "hook"),
        ("channels_last", "flat = backbone.conv.weight.data.view(-1); flat[0] = 0", "writes"),
    ],
)
def test_a_condition_that_the_source_can_break_later_is_refused(surveyed, title, later, reason):
    assert reason in surveyed.plan(later).refusal(title)


def test_weights_stay_trainable_if_the_training_function_is_called_again(surveyed):
    planned = surveyed.plan(appended="train(backbone.parameters())\n")
    assert "another optimizer" in planned.refusal("requires_grad")


def test_a_result_that_may_join_the_loss_later_keeps_its_graph(surveyed):
    titles = [each["title"] for each in surveyed.plan("wanted.sum().backward()").plan["remedies"]]
    assert "torch.no_grad()" not in titles


def test_an_average_of_the_weights_is_no_change_of_the_dataset(surveyed):
    later = "for p in head.parameters(): p.scale.mul_(0.9)"
    assert surveyed.plan(later).refusal("num_workers") == ""


def test_with_random_numbers_held_equal_workers_give_the_same_samples_and_losses(surveyed):
    planned = surveyed.plan()
    place = Workplace(planned.folder)
    unpatched = run_trial(place, planned.folder / "variants/unpatched", "check")["series"]
    patched = run_trial(place, planned.variant("num_workers"), "check")["series"]
    for name in "the samples", "the losses":
        assert len({str(entry["sketch"]) for entry in unpatched[name]["entries"]}) == 12
        assert patched[name] == unpatched[name]
    assert any(series["kind"] == "parameters" for series in patched.values())

    nudged = run_trial(place, planned.folder / "variants/unpatched", "check", nudges=True)["series"]
    before, after = (
        [e["sketch"][0] for e in run["the losses"]["entries"]] for run in (unpatched, nudged)
    )
    assert after != before and after == pytest.approx(before, rel=1e-4)
