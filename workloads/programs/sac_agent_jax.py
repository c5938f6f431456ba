"""Soft actor-critic in JAX, from states or from pixels, with two critics or many."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from draws import Floats
from jax_tools import Adam, Tree, dense, layer_norm
from sac_environment import Observation
from sac_problem import (
    DISCOUNT,
    FEATURES,
    HALF_LOG_TWO_PI,
    LEARNING_RATE,
    LOG_STD_RANGE,
    STRIDES,
    TARGET_RATE,
    Weights,
)
from sac_replay import Batch


class Policy(NamedTuple):
    layers: Tree
    log_temperature: Array


class Critics(NamedTuple):
    """All critics at once, with the encoder that their loss trains."""

    encoder: Tree
    layers: Tree


class State(NamedTuple):
    policy: Adam
    critics: Adam
    targets: Critics


def encode(critics: Critics, observation: Array) -> Array:
    if not critics.encoder:
        return observation
    *convolutions, linear, norm = critics.encoder
    hidden = observation / 255
    for (weight, bias), stride in zip(convolutions, STRIDES, strict=True):
        hidden = jax.lax.conv(hidden, weight, (stride, stride), "VALID")
        hidden = jax.nn.relu(hidden + bias[:, None, None])
    return jnp.tanh(layer_norm(norm, dense(linear, hidden.reshape(len(hidden), -1))))


def values_of(critics: Critics, features: Array, action: Array) -> Array:
    """As [critic, batch]."""
    hidden = jnp.concatenate([features, action], -1)
    for index, (weight, bias) in enumerate(critics.layers):
        hidden = (jax.nn.relu(hidden) if index else hidden) @ weight + bias
    return hidden.squeeze(-1)


def sample(policy: Policy, features: Array, noise: Array) -> tuple[Array, Array]:
    """An action from a Gaussian that is squashed by tanh, and its log probability."""
    first, second, last = policy.layers
    hidden = jax.nn.relu(dense(second, jax.nn.relu(dense(first, features))))
    mean, log_std = jnp.split(dense(last, hidden), 2, axis=-1)
    log_std = jnp.clip(log_std, *LOG_STD_RANGE)
    unsquashed = mean + jnp.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - unsquashed - jax.nn.softplus(-2 * unsquashed))
    log_probability = -0.5 * jnp.square(noise) - log_std - HALF_LOG_TWO_PI - log_slope
    return jnp.tanh(unsquashed), log_probability.sum(-1)


def choose(policy: Policy, critics: Critics, observation: Array, noise: Array) -> Array:
    return sample(policy, encode(critics, observation[None])[0], noise)[0]


def critic_loss(
    critics: Critics, observation: Array, action: Array, targets: Array
) -> tuple[Array, Array]:
    """The loss, and the features of the observations for the actor to reuse."""
    features = encode(critics, observation)
    return jnp.square(values_of(critics, features, action) - targets).mean(), features


def actor_loss(
    policy: Policy, critics: Critics, features: Array, noise: Array
) -> tuple[Array, Array]:
    """The loss with the temperature's own added, and the temperature."""
    action, log_probability = sample(policy, features, noise)
    values = values_of(critics, features, action)
    # An ensemble's mean is steady enough; the lower of two guards against overestimates.
    value = values.mean(0) if len(values) > 2 else values.min(0)
    temperature = jnp.exp(jax.lax.stop_gradient(policy.log_temperature))
    excess_entropy = action.shape[-1] - jax.lax.stop_gradient(log_probability).mean()
    loss = (temperature * log_probability - value).mean()
    return loss + policy.log_temperature * excess_entropy, temperature


def lower_of_twins(values: Array, _pairs: None) -> Array:
    return values.min(0)


class Agent:
    def __init__(
        self,
        weights: Weights,
        jitted: bool,
        pick_targets: Callable[[Array, Array], Array] = lower_of_twins,
        augment: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        self.pick_targets, self.augment = pick_targets, augment
        norm = jnp.ones(FEATURES), jnp.zeros(FEATURES)
        critics = Critics([*weights.encoder, norm] if weights.encoder else [], weights.critics)
        policy = Policy(weights.actor, jnp.zeros(()))
        targets = jax.tree.map(jnp.array, critics)
        self.state = State(Adam.start(policy), Adam.start(critics), targets)
        self.choose = jax.jit(choose) if jitted else choose
        self.next_state = jax.jit(self.update, donate_argnums=0) if jitted else self.update

    def update(self, state: State, batch: Batch) -> tuple[State, tuple[Array, Array, Array]]:
        policy, critics = state.policy.parameters, state.critics.parameters
        observation, following = batch.observation, batch.following
        if self.augment:
            observation = self.augment(observation, batch.shifts[0])
            following = self.augment(following, batch.shifts[1])
        action, log_probability = sample(policy, encode(critics, following), batch.noise[0])
        values = values_of(state.targets, encode(state.targets, following), action)
        values = self.pick_targets(values, batch.pairs)
        soft_values = values - jnp.exp(policy.log_temperature) * log_probability
        targets = batch.reward + DISCOUNT * batch.continues * soft_values

        (critics_error, features), gradients = jax.value_and_grad(critic_loss, has_aux=True)(
            critics, observation, batch.action, targets
        )
        new_critics = state.critics.step(gradients, LEARNING_RATE)
        new_targets = jax.tree.map(
            lambda old, new: old + TARGET_RATE * (new - old), state.targets, new_critics.parameters
        )

        (actors_error, temperature), gradients = jax.value_and_grad(actor_loss, has_aux=True)(
            policy, new_critics.parameters, features, batch.noise[1]
        )
        new_state = State(state.policy.step(gradients, LEARNING_RATE), new_critics, new_targets)
        return new_state, (critics_error, actors_error, temperature)

    def act(self, observation: Observation, noise: Floats) -> Floats:
        policy, critics = self.state.policy.parameters, self.state.critics.parameters
        return np.asarray(self.choose(policy, critics, *jax.device_put((observation, noise))))

    def learn(self, batch: Batch) -> tuple[Array, Array, Array]:
        self.state, losses = self.next_state(self.state, jax.device_put(batch))
        # Run one by one, the last updates can still be under way when the losses are there.
        jax.block_until_ready(self.state.policy.parameters)
        return losses
