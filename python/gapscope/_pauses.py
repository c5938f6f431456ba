"""Leaving part of a run out of its recording. With no recording, each call is one check."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _native

_open_blocks = 0


def pause() -> None:
    """Stop recording, in every process of the run, until `resume`."""
    _native.set_paused(True)


def resume() -> None:
    """End a pause, whether `pause` or the command `gapscope pause` began it."""
    _native.set_paused(False)


@contextmanager
def paused() -> Iterator[None]:
    """Leave a `with` block, or a decorated function, out of the recording. Blocks may nest."""
    global _open_blocks
    _open_blocks += 1
    pause()
    try:
        yield
    finally:
        _open_blocks -= 1
        if _open_blocks == 0:
            resume()
