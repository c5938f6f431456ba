"""A Gymnasium environment as SAC sees it, with the time of stepping and of rendering kept apart."""

import argparse
import os
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import gymnasium
import numpy as np
from numpy.typing import NDArray

from draws import Floats
from marks import marked_range
from sac_problem import STACKED_FRAMES
from timing import fail

# A state in floats, or stacked frames in bytes.
Observation = NDArray[Any]


class Phases:
    def __init__(self) -> None:
        self.total_ns: Counter[str] = Counter()

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        began_ns = time.perf_counter_ns()
        with marked_range(name):
            yield
        self.total_ns[name] += time.perf_counter_ns() - began_ns


def fail_to_start(name: str, error: Exception) -> NoReturn:
    """For any error, since each simulator and OpenGL library fails in a way of its own."""
    message = f"Cannot start the environment {name}: {error}"
    if "MUJOCO_GL" in os.environ and not isinstance(error, gymnasium.error.Error):
        message += "\nTo render with no display, install libegl1 and set MUJOCO_GL=egl."
    fail(message)


def make(options: argparse.Namespace) -> gymnasium.Env:
    settings: dict[str, Any] = {}
    try:
        if options.image_size or options.render:
            settings["render_mode"] = "rgb_array"
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
            if "mujoco" in str(gymnasium.spec(options.env).entry_point):
                if "DISPLAY" not in os.environ:
                    os.environ.setdefault("MUJOCO_GL", "egl")
                if options.image_size:
                    settings |= {"width": options.image_size, "height": options.image_size}
        env = gymnasium.make(options.env, **settings)
    except Exception as error:
        fail_to_start(options.env, error)
    actions = env.action_space
    if not (isinstance(actions, gymnasium.spaces.Box) and actions.is_bounded()):
        fail(f"SAC needs bounded, continuous actions, and {options.env} has {actions}.")
    return gymnasium.wrappers.FlattenObservation(env)


class Environment:
    """Actions lie between -1 and 1, and a new episode follows each that ends."""

    def __init__(self, options: argparse.Namespace, phases: Phases) -> None:
        self.env, self.options, self.phases = make(options), options, phases
        self.actions: int = self.env.action_space.low.size
        self.frames: deque[Observation] = deque(maxlen=STACKED_FRAMES)
        self.returns: list[float] = []
        try:
            self.reset(options.seed)
        except Exception as error:
            fail_to_start(options.env, error)

    def reset(self, seed: int | None = None) -> None:
        with self.phases.of("stepping"):
            state, _ = self.env.reset(seed=seed)
        self.frames.clear()
        self.observation = self.observe(state)
        self.return_so_far = 0.0

    def step(self, action: Floats) -> tuple[float, Observation, bool]:
        """The reward, what is seen next, and whether that state is terminal."""
        with self.phases.of("stepping"):
            space = self.env.action_space
            scaled = space.low + 0.5 * (action.reshape(space.shape) + 1) * (space.high - space.low)
            state, reward, terminated, truncated, _ = self.env.step(scaled)
        following = self.observation = self.observe(state)
        self.return_so_far += float(reward)
        if terminated or truncated:
            self.returns.append(self.return_so_far)
            self.reset()
        return float(reward), following, terminated

    def observe(self, state: Observation) -> Observation:
        side = self.options.image_size
        if side or self.options.render:
            with self.phases.of("rendering"):
                image = self.env.render()
                if side:
                    return self.stack(image, side)
        return state.astype(np.float32)

    def stack(self, image: Observation, side: int) -> Observation:
        rows, columns = (np.arange(side) * length // side for length in image.shape[:2])
        frame = image[rows][:, columns].transpose(2, 0, 1)
        self.frames.extend([frame] * (1 if self.frames else STACKED_FRAMES))
        return np.concatenate(self.frames)
