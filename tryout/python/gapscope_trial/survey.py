"""What the busy code is, which the planner cannot read from the source."""

import itertools
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FrameType
from typing import Any, TypeVar

from . import values
from .order import ORDER, Json, is_users_file, real_path
from .reach import reach_of
from .seeds import global_states
from .steps import Steps

Value = TypeVar("Value")

_MOST_TIMES = 200_000
# So many calls of each site are looked at closely; the others are only timed.
_CALLS_EXAMINED = 3


def users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if is_users_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def _frameworks_in(value: object) -> set[str]:
    return set(map(values.framework_of, values.leaves_of(value)))


class Site:
    """One call in the source."""

    def __init__(self, callee: Any) -> None:
        self.callee = callee
        self.count = self.ns = 0
        self.callers: set[str] = set()
        self.loops: Counter[str] = Counter()
        self.takes: set[str] = set()
        self.gives: set[str] = set()
        self.argument_bytes: list[int] = []
        # Of "backward", "optimizer", "loader", "random", "graph", "traced" and "varies".
        self.does: set[str] = set()
        self.names: list[Json] = []

    def find_names(self, frame: FrameType) -> None:
        for each in users_frames(frame):
            code = each.f_code
            is_module = each.f_locals is each.f_globals
            for variables, line in (each.f_locals, code.co_firstlineno), (each.f_globals, 0):
                scope = {"file": real_path(code.co_filename), "scope": 0 if is_module else line}
                self.names += [
                    scope | {"name": name}
                    for name, held in variables.items()
                    if held is self.callee
                ]

    def examine(self, call: Callable[[], Value], arguments: tuple[Any, ...]) -> Value:
        given = [values.leaves_of(argument) for argument in arguments]
        if any(map(values.is_traced, itertools.chain(*given))):
            self.does.add("traced")
            return call()
        self.takes |= set(map(values.framework_of, itertools.chain(*given)))
        self.argument_bytes = [4 * sum(map(values.size_of, leaves)) for leaves in given]
        del given
        states = global_states()
        result = call()
        if global_states() != states:
            self.does.add("random")
        self.gives |= (
            _frameworks_in(values.with_whole_numbers(result)) if result is not None else set()
        )
        if any(getattr(leaf, "grad_fn", None) for leaf in values.leaves_of(result)):
            self.does.add("graph")
        return result

    def described(self) -> Json:
        function = getattr(self.callee, "__func__", self.callee)
        code = getattr(function, "__code__", None)
        kind = type(self.callee)
        return {
            "type": f"{kind.__module__}.{kind.__name__}",
            "code": code and [real_path(code.co_filename), code.co_firstlineno],
            "reach": reach_of(self.callee),
            "count": self.count,
            "ns": self.ns,
            "loops": self.loops,
            "names": self.names,
            "argument_bytes": self.argument_bytes,
        } | {key: sorted(getattr(self, key)) for key in ("callers", "takes", "gives", "does")}


class Survey(Steps):
    def __init__(self) -> None:
        super().__init__()
        self.end_ns = self.start_ns + ORDER["stop_after_ns"]
        self.times_ns: dict[str, list[int]] = defaultdict(list)
        self.sites: dict[str, Site] = {}
        self.running: dict[int, list[str]] = defaultdict(list)
        self.assignments: dict[str, set[str]] = {}
        self.containers: set[str] = set()
        self.arrays: set[str] = set()
        self.describers: list[Callable[[], Json]] = []

    def note(self, deed: str) -> None:
        for key in self.running[threading.get_ident()]:
            self.sites[key].does.add(deed)

    def step(self, loop: str) -> None:
        if values.is_compiling():
            return
        self.count += 1
        now_ns, times_ns = time.monotonic_ns(), self.times_ns[loop]
        if len(times_ns) < _MOST_TIMES:
            times_ns.append(now_ns)
        if len(times_ns) == 2:
            self._see_variables(sys._getframe(1))
        for key in self.running[threading.get_ident()]:
            self.sites[key].loops[loop] += 1
        if now_ns > self.end_ns:
            self.stop()

    def assigned(self, line: str, value: Value) -> Value:
        if not values.is_compiling() and line not in self.assignments:
            self.assignments[line] = _frameworks_in(value)
        return value

    def callee(self, key: str, callee: Any) -> Any:
        if values.is_compiling():
            return callee
        site = self.sites.get(key)
        if site is None:
            site = self.sites[key] = Site(callee)
            site.find_names(sys._getframe(1))
        elif values.is_module(callee) and callee is not site.callee:
            site.does.add("varies")
        # Some of these look at their caller's frame.
        if isinstance(callee, type | BuiltinFunctionType):
            return callee
        return lambda *arguments, **options: self._call(key, callee, arguments, options)

    def _call(self, key: str, callee: Any, arguments: tuple[Any, ...], options: Json) -> Any:
        site, running = self.sites[key], self.running[threading.get_ident()]
        site.count += 1
        site.callers.update(running[-1:])
        running.append(key)
        start_ns = time.monotonic_ns()
        try:
            if site.count > _CALLS_EXAMINED:
                return callee(*arguments, **options)
            given = (*arguments, *options.values())
            return site.examine(lambda: callee(*arguments, **options), given)
        finally:
            site.ns += time.monotonic_ns() - start_ns
            running.pop()

    def _see_variables(self, frame: FrameType) -> None:
        for each in users_frames(frame):
            for name, value in [*each.f_locals.items(), *each.f_globals.items()]:
                if isinstance(value, list | dict | set) or values.framework_of(value) == "numpy":
                    self.containers.add(name)
                if "jax" in _frameworks_in(value):
                    self.arrays.add(name)

    def findings(self) -> Json:
        files = {
            getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()]
        }
        found = {
            "files": sorted(real_path(f) for f in files if isinstance(f, str) and is_users_file(f)),
            "loops": self.times_ns,
            "sites": {key: site.described() for key, site in [*self.sites.items()]},
            "assignments": {line: sorted(kinds) for line, kinds in self.assignments.items()},
            "containers": sorted(self.containers),
            "arrays": sorted(self.arrays),
            "cpus": len(os.sched_getaffinity(0)),
        }
        for describe in self.describers:
            found |= describe()
        return found
