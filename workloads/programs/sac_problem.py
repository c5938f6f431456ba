"""The settings of the three SAC workloads, and the weights that all their variants start from."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from draws import Draws, Floats
from timing import option_parser, positive_integer

DISCOUNT = 0.99
LEARNING_RATE = 1e-3
# The share of the critics' weights that their targets take over at each step.
TARGET_RATE = 0.005
LOG_STD_RANGE = (-5.0, 2.0)
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# DrQ's encoder and augmentation.
STACKED_FRAMES = 3
STRIDES = (2, 1, 1, 1)
CHANNELS = 32
FEATURES = 50
LARGEST_SHIFT = 4
SMALLEST_IMAGE = 15

Layer = tuple[Floats, Floats]


@dataclass(frozen=True)
class Form:
    """What tells the workloads apart."""

    batch: int = 256
    width: int = 256
    critics: int = 2
    random_steps: int = 1000
    image_size: int | None = None


STATES = Form()
PIXELS = Form(batch=32, random_steps=100, image_size=84)
ENSEMBLE = Form(batch=512, width=64, critics=25)


def parse_options(
    description: str | None, variants: Sequence[str], form: Form
) -> argparse.Namespace:
    parser = option_parser(description, variants)
    parser.add_argument("--env", default="Pendulum-v1", help="one with continuous actions")
    parser.add_argument("--seed", type=positive_integer, default=1)
    parser.add_argument("--batch", type=positive_integer)
    parser.add_argument("--width", type=positive_integer, help="of the hidden layers")
    parser.add_argument("--random-steps", type=positive_integer, help="before learning begins")
    parser.add_argument("--evaluate", type=positive_integer, metavar="EPISODES", help="at the end")
    if form.image_size:
        parser.add_argument("--image-size", type=positive_integer, help="the side, in pixels")
    else:
        parser.add_argument("--render", action="store_true", help="every step, as for a video")
    parser.set_defaults(**vars(form), render=False)
    options = parser.parse_args()
    if options.image_size and options.image_size < SMALLEST_IMAGE:
        parser.error(f"the encoder needs an --image-size of {SMALLEST_IMAGE} or more")
    return options


class Weights(NamedTuple):
    # The convolutions and then a dense layer; nothing where the agent sees states.
    encoder: list[Layer]
    actor: list[Layer]
    # All critics are stacked: weights are [critic, input, output] and biases [critic, 1, output].
    critics: list[Layer]


def encoder_layers(draws: Draws, channels: int, side: int) -> list[Layer]:
    layers = []
    for stride in STRIDES:
        weight, bias = draws.layer(CHANNELS, channels * 3 * 3)
        layers.append((weight.reshape(CHANNELS, channels, 3, 3), bias))
        channels, side = CHANNELS, (side - 3) // stride + 1
    return [*layers, draws.layer(FEATURES, channels * side * side)]


def initial_weights(
    options: argparse.Namespace, observation_shape: tuple[int, ...], actions: int
) -> Weights:
    draws, width = Draws(options.seed), options.width
    encoder = encoder_layers(draws, *observation_shape[:2]) if options.image_size else []
    features = FEATURES if encoder else observation_shape[0]

    def network(inputs: int, outputs: int) -> list[Layer]:
        return [draws.layer(width, inputs), draws.layer(width, width), draws.layer(outputs, width)]

    def stacked(layers: Sequence[Layer]) -> Layer:
        weights, biases = (np.stack(each) for each in zip(*layers, strict=True))
        return weights.transpose(0, 2, 1).copy(), biases[:, np.newaxis]

    critics = [network(features + actions, 1) for _ in range(options.critics)]
    layers = [stacked(each) for each in zip(*critics, strict=True)]
    return Weights(encoder, network(features, 2 * actions), layers)
