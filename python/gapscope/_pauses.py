"""Leaving part of a run out of its recording. With no recording, each call is one check."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import _collector


def pause() -> None:
    """Stop recording, in every process of the run, until `resume`."""
    _collector.set_paused(True, is_block=False)


def resume() -> None:
    """End a pause, whether `pause` or the command `gapscope pause` began it."""
    _collector.set_paused(False, is_block=False)


@contextmanager
def paused() -> Iterator[None]:
    """Leave a `with` block, or a decorated function, out of the recording. Blocks may nest."""
    pid = os.getpid()
    _collector.set_paused(True, is_block=True)
    try:
        yield
    finally:
        if os.getpid() == pid:  # a child that was forked inside leaves the block to its parent
            _collector.set_paused(False, is_block=True)
