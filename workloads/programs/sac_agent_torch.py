"""Soft actor-critic in PyTorch, from states or from pixels, with two critics or many."""

import copy
import importlib
import math
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn import functional

from draws import Floats
from sac_environment import Observation
from sac_problem import (
    DISCOUNT,
    FEATURES,
    HALF_LOG_TWO_PI,
    LEARNING_RATE,
    LOG_STD_RANGE,
    STRIDES,
    TARGET_RATE,
    Layer,
    Weights,
)
from sac_replay import Batch
from torch_tools import layer_from, loaded

# An optimizer imports Triton, whose LLVM crashes if MuJoCo's rendering has loaded Mesa's first.
with suppress(ImportError):
    importlib.import_module("triton")


def encoder_from(layers: list[Layer]) -> nn.Module:
    if not layers:
        return nn.Identity()
    encoder = nn.Sequential()
    for (weight, bias), stride in zip(layers[:-1], STRIDES, strict=True):
        convolution = nn.Conv2d(weight.shape[1], weight.shape[0], kernel_size=3, stride=stride)
        encoder.extend([loaded(convolution, weight, bias), nn.ReLU()])
    encoder.extend([nn.Flatten(), layer_from(*layers[-1]), nn.LayerNorm(FEATURES), nn.Tanh()])
    return encoder


class Actor(nn.Module):
    """A Gaussian policy, squashed by tanh."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__()
        first, second, last = (layer_from(*layer) for layer in layers)
        self.network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)

    def forward(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action, and its log probability."""
        mean, log_std = self.network(features).chunk(2, dim=-1)
        log_std = log_std.clamp(*LOG_STD_RANGE)
        unsquashed = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unsquashed - functional.softplus(-2 * unsquashed))
        log_probability = -0.5 * noise.square() - log_std - HALF_LOG_TWO_PI - log_slope
        return unsquashed.tanh(), log_probability.sum(-1)


class Critics(nn.Module):
    """All critics at once, with the encoder that their loss trains."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.encoder = encoder_from(weights.encoder)
        self.sees_pixels = bool(weights.encoder)
        self.weights = nn.ParameterList(torch.tensor(weight) for weight, _ in weights.critics)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in weights.critics)

    def encode(self, observation: Tensor) -> Tensor:
        return self.encoder(observation / 255) if self.sees_pixels else observation

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """Values, as [critic, batch]."""
        hidden = torch.cat([features, action], -1).expand(len(self.weights[0]), -1, -1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, hidden.relu() if index else hidden, weight)
        return hidden.squeeze(-1)


def lower_of_twins(values: Tensor, _pairs: None) -> Tensor:
    return values.amin(0)


class Agent:
    def __init__(
        self,
        weights: Weights,
        device: str,
        compiled: bool,
        pick_targets: Callable[[Tensor, Tensor], Tensor] = lower_of_twins,
        augment: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> None:
        self.device, self.pick_targets, self.augment = device, pick_targets, augment
        self.actor = Actor(weights.actor).to(device)
        self.critics = Critics(weights).to(device)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.zeros((), device=device))
        actor_parameters = [*self.actor.parameters(), self.log_temperature]
        self.actor_optimizer = torch.optim.Adam(actor_parameters, LEARNING_RATE)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), LEARNING_RATE)
        if compiled:
            for name in "choose", "critic_loss", "update_critics", "actor_loss", "update_actor":
                setattr(self, name, torch.compile(getattr(self, name)))

    def choose(self, observation: Tensor, noise: Tensor) -> Tensor:
        return self.actor(self.critics.encode(observation[None])[0], noise)[0]

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and the features of the observations for the actor to reuse."""
        observation, following = batch.observation, batch.following
        if self.augment:
            observation = self.augment(observation, batch.shifts[0])
            following = self.augment(following, batch.shifts[1])
        with torch.no_grad():
            action, log_probability = self.actor(self.critics.encode(following), batch.noise[0])
            values = self.targets(self.targets.encode(following), action)
            values = self.pick_targets(values, batch.pairs)
            soft_values = values - self.log_temperature.exp() * log_probability
            targets = batch.reward + DISCOUNT * batch.continues * soft_values
        features = self.critics.encode(observation)
        return (self.critics(features, batch.action) - targets).square().mean(), features.detach()

    def update_critics(self) -> None:
        self.critic_optimizer.step()
        with torch.no_grad():
            pairs = zip(self.targets.parameters(), self.critics.parameters(), strict=True)
            for target, parameter in pairs:
                target.lerp_(parameter, TARGET_RATE)

    def actor_loss(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The loss with the temperature's own added, and the temperature."""
        action, log_probability = self.actor(features, noise)
        values = self.critics(features, action)
        # An ensemble's mean is steady enough; the lower of two guards against overestimates.
        value = values.mean(0) if len(values) > 2 else values.amin(0)
        temperature = self.log_temperature.detach().exp()
        excess_entropy = action.shape[-1] - log_probability.detach().mean()
        loss = (temperature * log_probability - value).mean()
        return loss + self.log_temperature * excess_entropy, temperature

    def update_actor(self) -> None:
        self.actor_optimizer.step()

    def upload(self, array: Observation | None) -> Tensor | None:
        return None if array is None else torch.from_numpy(array).to(self.device)

    def act(self, observation: Observation, noise: Floats) -> Floats:
        with torch.no_grad():
            action: Floats = self.choose(self.upload(observation), self.upload(noise)).cpu().numpy()
        return action

    def learn(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        batch = Batch(*map(self.upload, batch))
        self.critic_optimizer.zero_grad()
        critic_loss, features = self.critic_loss(batch)
        critic_loss.backward()
        self.update_critics()

        self.actor_optimizer.zero_grad()
        self.critics.requires_grad_(False)
        actor_loss, temperature = self.actor_loss(features, batch.noise[1])
        actor_loss.backward()
        self.critics.requires_grad_(True)
        self.update_actor()
        return critic_loss.detach(), actor_loss.detach(), temperature
