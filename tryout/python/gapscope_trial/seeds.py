"""Gives every trial the same random numbers. A seed that the program sets itself comes later."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .loading import when_imported

_SEED = 20_240_229 + int(os.environ["RANK"] if os.environ.get("RANK", "").isdecimal() else 0)


def _seed_numpy(module: Any) -> None:
    module.seed(_SEED)
    # Where default_rng() and Gymnasium get their entropy.
    module.bit_generator.randbits = random.Random(_SEED).getrandbits


def seed_all() -> None:
    random.seed(_SEED)
    when_imported("numpy.random", _seed_numpy)
    when_imported("torch", lambda torch: torch.manual_seed(_SEED))


def global_states() -> tuple[object, ...]:
    """Equal as long as nothing is drawn from Python's, NumPy's or PyTorch's own generator."""
    states: list[object] = [random.getstate()]
    if numpy := sys.modules.get("numpy.random"):
        _, keys, position, *_ = numpy.get_state()
        states += [keys.tobytes(), position]
    if torch := sys.modules.get("torch"):
        states.append(torch.default_generator.get_state().tolist())
        if torch.cuda.is_initialized():
            states.append(torch.cuda.get_rng_state().tolist())
    return tuple(states)


@contextmanager
def own_stream(seed: int) -> Iterator[None]:
    """The block's draws depend on `seed` alone, and later ones do not depend on the block."""
    seed %= 2**32
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        random.seed(seed)
        if numpy := sys.modules.get("numpy.random"):
            restoring.callback(numpy.set_state, numpy.get_state())
            numpy.seed(seed)
        generator = sys.modules["torch"].default_generator
        restoring.callback(generator.set_state, generator.get_state())
        generator.manual_seed(seed)
        yield
