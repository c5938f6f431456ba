"""Which of the user's functions a callable can run, and what state it holds on to."""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from . import values
from .order import Json, is_users_file, real_path

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 32
_GENERATORS = ("Generator", "RandomState", "Random", "SystemRandom")
# Their objects do not change as they are used.
_STATELESS_PACKAGES = (
    *("_abc", "_collections", "abc"),
    *("builtins", "functools", "types", "typing", "collections", "enum", "argparse", "pathlib"),
    *("numpy", "ml_dtypes", "jax", "jaxlib", "flax", "optax", "equinox", "chex", "haiku"),
    *("numpyro", "blackjax", "distrax"),
)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _cells_of(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not bound yet
            yield cell.cell_contents


class _Walk:
    def __init__(self) -> None:
        self.functions: set[tuple[str, int]] = set()
        self.generators: set[str] = set()
        self.foreign: set[str] = set()
        self.names = {"__call__", "__getitem__", "__getitems__", "__iter__", "forward", "setup"}
        # The user's objects, of which only the attributes that reached code names are followed.
        self.owners: list[Any] = []
        self.seen: dict[int, object] = {}
        # What only a library's object holds is that library's business.
        self.held_by_libraries: set[int] = set()

    def attributes(self) -> Iterator[object]:
        for owner in self.owners:
            kinds = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
            own = [k for k in kinds if is_users_file(_file_of(sys.modules.get(k.__module__)))]
            for holder in (owner, *own):
                members = getattr(holder, "__dict__", {})
                yield from (members[name] for name in self.names & members.keys())

    def function(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        if not is_users_file(code.co_filename):
            # A library's transformation, such as jax.grad, holds the user's function.
            held = [*_cells_of(function), getattr(function, "__wrapped__", None)]
            yield from (each for each in held if callable(each) and not isinstance(each, type))
            return
        self.functions.add((real_path(code.co_filename), code.co_firstlineno))
        names = set(_names_in(code))
        self.names |= names
        yield from (function.__globals__[name] for name in names & function.__globals__.keys())
        yield from _cells_of(function)
        yield from function.__defaults__ or ()

    def parts(self, value: Any) -> Iterator[object]:
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if isinstance(value, FunctionType):
            yield from self.function(value)
        elif isinstance(value, ModuleType | type):
            module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
            self.owners += [value] if is_users_file(_file_of(module)) else []
        elif kind.__name__ in _GENERATORS or hasattr(kind, "__next__"):
            self.generators.add(kind.__name__)
        elif isinstance(value, list | tuple):
            yield from value[:_MOST_ITEMS]
        elif isinstance(value, dict):
            yield from list(value.values())[:_MOST_ITEMS]
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, property | staticmethod | classmethod):
            yield getattr(value, "fget", None) or getattr(value, "__func__", None)
        elif hasattr(kind, "__self__"):  # a bound method
            yield from (value.__self__, getattr(value, "__func__", None))
        elif values.is_users_object(value):
            self.owners.append(value)
            yield vars(value).get("_modules") if values.is_module(value) else None
        elif not values.framework_of(value):
            if package not in _STATELESS_PACKAGES and id(value) not in self.held_by_libraries:
                self.foreign.add(f"{package}.{kind.__name__}")
            members = getattr(value, "__dict__", {})
            yield from list(members.values())[: 4 * _MOST_ITEMS]


def _file_of(module: object) -> str:
    return getattr(module, "__file__", None) or ""


def reach_of(root: object) -> Json:
    walk, waiting = _Walk(), [root]
    while waiting and len(walk.seen) < _MOST_OBJECTS:
        value = waiting.pop()
        if id(value) not in walk.seen:
            walk.seen[id(value)] = value
            parts = list(walk.parts(value))
            is_plain = isinstance(value, list | tuple | dict | functools.partial)
            is_users = isinstance(value, FunctionType) and is_users_file(value.__code__.co_filename)
            is_passed_on = is_plain or isinstance(value, MethodType | BuiltinMethodType)
            if id(value) in walk.held_by_libraries if is_passed_on else not is_users:
                walk.held_by_libraries.update(map(id, parts))
            waiting += parts
        if not waiting:
            waiting += [each for each in walk.attributes() if id(each) not in walk.seen]
    return {
        "functions": sorted(walk.functions),
        "generators": sorted(walk.generators),
        "foreign": sorted(walk.foreign),
        "is_whole": not waiting,
    }
