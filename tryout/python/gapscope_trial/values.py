"""Finds the numbers in a value, and folds them into a few that keep its length and distances."""

import dataclasses
import itertools
import sys
import zlib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from .loading import when_imported
from .order import is_users_file

_MOST_ITEMS = 64
_MOST_LEAVES = 2000
_DEEPEST = 5
_MOST_NUMBERS = 2**21
_WIDTH = 32


def is_compiling() -> bool:
    """Is replaced by PyTorch's own, which torch.compile takes for true as it traces."""
    return False


when_imported("torch", lambda torch: globals().update(is_compiling=torch.compiler.is_compiling))


def _is_a(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(value, kind)


def is_module(value: object) -> bool:
    return _is_a(value, "torch.nn", "Module")


def is_traced(value: object) -> bool:
    if _is_a(value, "torch", "Tensor"):
        return bool(sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(value))
    return _is_a(value, "jax.core", "Tracer")


def framework_of(value: Any) -> str:
    if _is_a(value, "torch", "Tensor"):
        return "torch"
    if _is_a(value, "jax", "Array") or is_traced(value):
        return "jax"
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "floating"):
        return "numpy" if value.dtype.kind in "fiubc" else ""
    return "python" if type(value) is float else ""


def is_users_object(value: object) -> bool:
    module = sys.modules.get(type(value).__module__)
    return is_users_file(getattr(module, "__file__", None) or "")


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        half = _MOST_ITEMS // 2
        is_long = len(value) > _MOST_ITEMS and framework_of(value[0]) != "torch"
        return [*value[:half], *value[-half:]] if is_long else list(value[:_MOST_LEAVES])
    if isinstance(value, Mapping):
        return list(itertools.islice(value.values(), _MOST_LEAVES // 4))
    if is_module(value):
        return [*value.parameters(), *value.buffers()]
    if not isinstance(value, type) and (dataclasses.is_dataclass(value) or is_users_object(value)):
        return list(getattr(value, "__dict__", {}).values())
    return []


def _leaves_below(value: object, depth: int, budget: Iterator[int]) -> Iterator[Any]:
    if next(budget, None) is None:
        return
    if framework_of(value):
        yield value
    elif depth < _DEEPEST:
        for part in _parts_of(value):
            yield from _leaves_below(part, depth + 1, budget)


def leaves_of(value: object) -> list[Any]:
    return list(_leaves_below(value, 0, iter(range(_MOST_LEAVES))))


def with_whole_numbers(value: object) -> object:
    """Counts, tokens and texts as numbers too. Variables are not read so, since many count time."""
    if isinstance(value, str | bytes):
        return float(zlib.crc32(repr(value).encode()))
    if type(value) in (list, tuple):
        return [with_whole_numbers(each) for each in _parts_of(value)]
    return float(value) if isinstance(value, int) and abs(value) < 2**53 else value


def size_of(leaf: Any) -> int:
    return int(leaf.numel() if framework_of(leaf) == "torch" else getattr(leaf, "size", 1))


def _every(stride: int, leaf: Any) -> Any:
    import numpy as np

    if framework_of(leaf) == "torch":
        leaf = getattr(leaf, "to_local", leaf.detach)().detach().reshape(-1)[::stride].cpu()
        return (leaf.abs() if leaf.is_complex() else leaf).double().numpy()
    numbers = np.asarray(leaf).reshape(-1)[::stride]
    return (np.abs(numbers) if numbers.dtype.kind == "c" else numbers).astype(np.float64)


@cache
def _signs() -> Any:
    import numpy as np

    return np.random.RandomState(0).choice([-1.0, 1.0], 2 * _MOST_NUMBERS // _WIDTH)


def sketch_of(leaves: list[Any]) -> list[float]:
    """Sums with random signs (a count sketch). The last number counts what is not finite."""
    import numpy as np

    stride = (sum(map(size_of, leaves)) // _MOST_NUMBERS + 1) | 1
    parts = [np.zeros(0)]
    for leaf in leaves:
        try:
            parts.append(_every(stride, leaf))
        except (RuntimeError, TypeError, NotImplementedError):  # sparse, donated, or a key
            continue
    numbers = np.concatenate(parts)
    is_finite = np.abs(numbers) < 1e100
    numbers = np.where(is_finite, numbers, 0)
    if len(numbers) > _WIDTH:
        rows = np.pad(numbers, (0, -len(numbers) % _WIDTH)).reshape(-1, _WIDTH)
        numbers = (_signs()[: len(rows), None] * rows).sum(0)
    return [*numbers.tolist(), float((~is_finite).sum())]
