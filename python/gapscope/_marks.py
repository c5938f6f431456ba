"""Optional marks. With no recording, each is one check."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import ParamSpec, TypeVar

from . import _collector

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_NOTHING_MORE = nullcontext()


def step() -> AbstractContextManager[None]:
    """Mark the boundary between two steps, by a plain call or as `with gapscope.step():`."""
    _collector.mark_step()
    return _NOTHING_MORE


class range:
    """Name a stretch of the program: `with gapscope.range("augment"):`, or as a decorator."""

    __slots__ = ("_name", "_tokens")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a range's name must be a str, not {type(name).__name__}")
        self._name = name
        self._tokens: list[int] = []

    def __enter__(self) -> None:
        self._tokens.append(_collector.begin_range(self._name))

    def __exit__(self, *_exception: object) -> None:
        if token := self._tokens.pop():
            _collector.end_range(token)

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def marked(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            with range(self._name):
                return function(*args, **kwargs)

        return marked
