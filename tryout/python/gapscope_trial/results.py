"""Keeps what a trial computes, as series of sketches that tryout/agreement.cpp compares."""

import builtins
import functools
import os
import re
import sys
from types import FrameType
from typing import Any, TypeVar

from . import values
from .order import VARIANT, Json, is_users_file
from .steps import Steps

Value = TypeVar("Value")

# A series keeps each of its first values, and then ever fewer.
_DENSE = {"losses": 2000, "samples": 2000, "returned": 40, "options": 40, "printed": 2000}
_SPACING = 1.05
# With fewer digits, two runs may print the same time by chance.
_PRECISE_NUMBER = re.compile(r"-?(?=(?:0\.0*)?(?:\d\.?){4})\d+\.\d+(?:e[-+]?\d+)?")
_ROUNDING, _ROUNDING_OF_HALF = 1e-4, 2e-2


class Results(Steps):
    def __init__(self) -> None:
        super().__init__()
        self.series: dict[str, Json] = {}
        self.rounding = _ROUNDING
        self._watch_print()

    def note_half_precision(self) -> None:
        self.rounding = _ROUNDING_OF_HALF

    def is_due(self, kind: str, name: str) -> bool:
        """Counts a value of that series, and says whether to keep it."""
        series = self.series.setdefault(name, {"kind": kind, "count": 0, "due": 1, "entries": []})
        series["count"] += 1
        if series["count"] < series["due"]:
            return False
        if series["count"] >= _DENSE.get(kind, 0):
            series["due"] = series["count"] * (_SPACING if kind in _DENSE else 2)
        return True

    def keep(self, name: str, leaves: list[Any], less: list[float] | None = None) -> None:
        sketch = values.sketch_of(leaves)
        if less:
            sketch = [now - before for now, before in zip(sketch, less, strict=False)]
        if any("float16" in str(getattr(leaf, "dtype", "")) for leaf in leaves):
            self.note_half_precision()
        series = self.series[name]
        # Such numbers may be times, so they count only if the unpatched runs agree on them exactly.
        series["plain"] = all(values.framework_of(leaf) in ("numpy", "python") for leaf in leaves)
        size = sum(map(values.size_of, leaves))
        series["entries"].append({"step": self.count, "size": size, "sketch": sketch})

    def see(self, kind: str, name: str, value: object) -> None:
        leaves = values.leaves_of(value) if self.speaks else []
        if leaves and not any(map(values.is_traced, leaves)) and self.is_due(kind, name):
            self.keep(name, leaves)

    def returned(self, name: str, value: Value) -> Value:
        if not values.is_compiling():
            self.see("returned", f"the results of {name}()", values.with_whole_numbers(value))
        return value

    def step(self, loop: str) -> None:
        upcoming = self.count + 1
        if self.speaks and (upcoming & self.count == 0 or upcoming == self.last):
            self._see_variables(sys._getframe(1))
        super().step(loop)

    def findings(self) -> Json:
        if self.count != self.last:
            self._see_scope("__main__", vars(sys.modules["__main__"]))
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized():
            self.rounding = max(self.rounding, 2e-3)  # cuDNN's convolutions use TF32 by default
        return {"series": self.series, "rounding": self.rounding}

    def _see_variables(self, loop: FrameType) -> None:
        scopes = {"__main__": vars(sys.modules["__main__"])}
        frame: FrameType | None = loop
        while frame:
            # In a library's loop, PyTorch's results are seen by their losses, and JAX's only here.
            is_of_jax = frame is loop and "jax" in sys.modules
            if is_of_jax or is_users_file(frame.f_code.co_filename):
                is_module = frame.f_locals is frame.f_globals
                name = frame.f_globals.get("__name__", "") if is_module else frame.f_code.co_name
                scopes.setdefault(name, dict(frame.f_locals))
            frame = frame.f_back
        for name, variables in scopes.items():
            self._see_scope(name, variables)

    def _see_scope(self, scope: str, variables: dict[str, Any]) -> None:
        where = "" if scope == "__main__" else f" in {scope}"
        for name, value in list(variables.items()):
            leaves = values.leaves_of(value) if not name.startswith("__") else []
            tensors = [leaf for leaf in leaves if values.framework_of(leaf) in ("torch", "jax")]
            if chosen := tensors or leaves:
                series = f"the values of `{name}`{where}"
                empty = {"kind": "variables", "count": 0, "entries": []}
                self.series.setdefault(series, empty | {"is_input": name not in VARIANT["outputs"]})
                self.keep(series, chosen)

    def _watch_print(self) -> None:
        original = builtins.print

        @functools.wraps(original)
        def watched(*things: object, **options: Any) -> None:
            caller = sys._getframe(1).f_code.co_filename
            if not values.is_compiling() and is_users_file(caller):
                text = " ".join(map(str, things))
                # By the words before it, which stay the same from line to line.
                for found in _PRECISE_NUMBER.finditer(text[:4000]):
                    words = re.findall(r"[^\W\d]{2,}", text[: found.start()])[-2:]
                    name = f"the numbers that {os.path.basename(caller)} prints"
                    name += f" after '{' '.join(words)}'" if words else ""
                    self.see("printed", name, float(found[0]))
            original(*things, **options)

        builtins.print = watched
