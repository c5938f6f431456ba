"""The curve to fit, and the weights that every variant of `mlp` starts from."""

import argparse
from collections.abc import Sequence

import numpy as np

from draws import Draws, Floats
from timing import option_parser, positive_integer

WIDTH = 128
LEARNING_RATE = 1e-3


def parse_options(description: str | None, variants: Sequence[str]) -> argparse.Namespace:
    parser = option_parser(description, variants)
    parser.add_argument("--batch", type=positive_integer, default=1024, help="points to fit")
    return parser.parse_args()


def points(count: int) -> tuple[Floats, Floats]:
    """Inputs and targets, each a column."""
    x = Draws(seed=1).uniform(count, 1, low=-3, high=3)
    return x, (np.sin(2 * x) + 0.1 * x**2).astype(np.float32)


def initial_layers() -> list[tuple[Floats, Floats]]:
    draws = Draws(seed=2)
    return [draws.layer(WIDTH, 1), draws.layer(WIDTH, WIDTH), draws.layer(1, WIDTH)]
