"""SAC's outer loop, which PyTorch and JAX share: act, step the environment, learn from a batch."""

import argparse
import statistics
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import gymnasium
import numpy as np

from draws import Floats
from sac_environment import Environment, Observation, Phases
from sac_problem import Weights, initial_weights
from sac_replay import Array, Batch, Replay
from timing import FIRST_STEPS, Framework, measure

EVALUATION_SEED = 1000


class Agent(Protocol):
    def act(self, observation: Observation, noise: Floats) -> Floats: ...

    def learn(self, batch: Batch) -> Sequence[Array]:
        """Takes one step, and returns the critics' loss, the actor's, and the temperature."""


def evaluate(agent: Agent, environment: Environment, episodes: int) -> float:
    """The mean return of the policy without its noise."""
    environment.reset(EVALUATION_SEED)
    environment.returns = []
    calm = np.zeros(environment.actions, np.float32)
    while len(environment.returns) < episodes:
        environment.step(agent.act(environment.observation, calm))
    return statistics.mean(environment.returns)


def train(
    options: argparse.Namespace,
    framework: Framework,
    agent_from: Callable[[Weights], Agent],
    prepare: Callable[[Batch], Batch] | None = None,
) -> None:
    framework.versions["gymnasium"] = gymnasium.__version__
    rng, phases = np.random.default_rng(options.seed), Phases()
    environment = Environment(options, phases)
    actions = environment.actions
    replay = Replay(environment.observation, actions, rng)
    agent = agent_from(initial_weights(options, environment.observation.shape, actions))
    steps = 0

    def take(action: Floats) -> None:
        observation = environment.observation
        reward, following, terminated = environment.step(action)
        replay.add(observation, action, reward, following, not terminated)

    def step() -> Sequence[Array]:
        nonlocal steps
        if steps == FIRST_STEPS:
            phases.total_ns.clear()
        steps += 1
        with phases.of("acting"):
            action = agent.act(environment.observation, rng.standard_normal(actions, np.float32))
        take(action)
        with phases.of("learning"):
            batch = replay.sample(options.batch, options.critics)
            losses = agent.learn(prepare(batch) if prepare else batch)
            framework.wait(losses)
        return losses

    def summary() -> dict[str, Any]:
        mean_ns = {name: ns // (steps - FIRST_STEPS) for name, ns in phases.total_ns.items()}
        fields: dict[str, Any] = {"phases_ns": mean_ns, "returns": environment.returns}
        if options.evaluate:
            fields["evaluation_return"] = evaluate(agent, environment, options.evaluate)
        return fields

    for _ in range(options.random_steps):
        take(rng.uniform(-1, 1, actions).astype(np.float32))
    measure(options, framework, step, values_of=lambda losses: losses, summary=summary)
    environment.env.close()
