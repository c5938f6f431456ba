"""Records, for a batch now and then, how much of it is padding. Only shares are kept."""

import sys
import weakref
from collections import UserDict
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any, NamedTuple

import _gapscope_facts as facts
import _gapscope_host as host
import _gapscope_looks as looks
import _gapscope_padding_counts as native

_NO_PADDING = "the padding in the modules' inputs was not counted"
_NO_BATCHES = "the padding in the data loaders' batches was not counted"

# What is padding in each, as _gapscope_padding_counts.pyi has it.
_RULES = {
    "attention_mask": "zero",
    "src_key_padding_mask": "marked",
    "key_padding_mask": "marked",
    "padding_mask": "unlike first",
    "mask": "unlike first",
}
_TOKENS = ("input_ids", "inputs_embeds")

_FIRST_BATCHES = 4
_FIRST_TRIES = 32
_LATER_TRIES = 4
_LEAST_WAIT_NS = 500_000_000
_WAIT_PER_COST = 4000
_MOST_REMEMBERED = 256


class _Counts(NamedTuple):
    rows: int
    length: int
    at_ends: int
    leading: int
    scattered: int
    empty_rows: int
    longest: int
    stairs: int

    def misfits(self) -> int:
        return self.scattered + self.empty_rows * self.length


def _is_tracing() -> bool:
    """Under TorchScript's tracer, where there still is one, asking for a size adds to the graph."""
    ask = getattr(sys.modules["torch"]._C, "_is_tracing", None)
    return ask is not None and bool(ask())


class _Pace:
    """Allows a few tries, as not every call has something to count, and then a long wait."""

    def __init__(self, attempt: Callable[..., bool]) -> None:
        self._attempt = attempt
        self._batches = _FIRST_BATCHES
        self._tries = _FIRST_TRIES
        self._spent_ns = 0

    def __call__(self, *arguments: Any) -> int:
        start_ns = host.now_ns()
        if not _is_tracing():
            self._batches -= self._attempt(*arguments)
        self._tries -= 1
        self._spent_ns += host.now_ns() - start_ns
        if self._batches > 0 and self._tries > 0:
            return 0
        wait_ns = max(_LEAST_WAIT_NS, _WAIT_PER_COST * self._spent_ns)
        self._batches, self._tries, self._spent_ns = 1, _LATER_TRIES, 0
        return wait_ns


# Who has shown a batch since the last event. The next batch begins when one of them does again.
_sources: set[Hashable] = set()
_recorded_pass = 0
_loaders: dict[int, tuple[weakref.ref[Any], host.Place]] = {}


def _is_new_batch(source: Hashable) -> bool:
    is_new = not _sources or source in _sources or len(_sources) >= _MOST_REMEMBERED
    _sources.add(source)
    return is_new


def _has_sizes(value: Any) -> bool:
    return facts.is_plain(value) and not value.is_nested


def _is_readable(value: Any) -> bool:
    torch = sys.modules["torch"]
    return bool(
        _has_sizes(value)
        and value.is_cpu
        and value.dim() == 2
        and value.shape[1] > 1
        and value.layout == torch.strided
        and not (value.is_quantized or value.dtype.is_complex or value.is_neg())
        and not torch._C._functorch.is_functorch_wrapped_tensor(value)
        and not torch._is_functional_tensor(value)
    )


def _count(tensor: Any, rule: str, index: int = 0, *, order: int = 1) -> _Counts | None:
    sizes, strides = tuple(tensor.shape)[::order], tensor.stride()[::order]
    width, is_float = tensor.dtype.itemsize, tensor.dtype.is_floating_point
    found = native.count(tensor.data_ptr(), sizes, strides, width, is_float, rule, index)
    return None if found is None else _Counts(sizes[0], sizes[1], *found)


def _count_mask(mask: Any, rule: str) -> _Counts | None:
    counts = _count(mask, rule)
    if counts is None or (rule == "unlike first" and counts.leading + counts.scattered > 0):
        return None
    is_causal = counts.stairs == counts.rows - 1 > 0 and counts.longest == counts.length
    return None if is_causal else counts


def _count_indices(indices: Any, index: int) -> _Counts | None:
    counts = _count(indices, "index", index)
    if counts is None or counts.misfits() == 0:
        return counts
    # Each sequence may be a column.
    columns = _count(indices, "index", index, order=-1)
    return columns if columns is not None and columns.misfits() == 0 else counts


def _record(counts: _Counts | None, source: Hashable, place: host.Place | None = None) -> bool:
    if counts is None or counts.longest == 0 or 2 * counts.scattered > counts.at_ends:
        return False
    attributes = {
        "rows": counts.rows,
        "length": counts.length,
        "padding_permille": round(1000 * counts.at_ends / (counts.rows * counts.length)),
        "beyond_longest_permille": round(1000 * (1 - counts.longest / counts.length)),
    }
    facts.record("padding", attributes, place)
    _sources.clear()
    _sources.add(source)
    return True


def _covers_tokens(mask: Any, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """In a decode step, the mask also covers what is cached."""
    for each in (*(keywords[name] for name in _TOKENS if name in keywords), *inputs):
        if each is not mask and _has_sizes(each) and each.dim() >= 2:
            return sorted(each.shape[:2]) == sorted(mask.shape)
    return True


def _try_call(values: tuple[Any, ...], names: tuple[str, ...] | None, outermost: int) -> bool:
    global _recorded_pass
    module, inputs = values[0], values[1:]
    keywords = dict(zip(reversed(names or ()), reversed(inputs), strict=False))
    name = next((name for name in _RULES if _is_readable(keywords.get(name))), None)
    index = facts.members_of(module).get("padding_idx")
    is_embedding = issubclass(type(module), sys.modules["torch.nn.modules.sparse"].Embedding)
    has_indices = is_embedding and type(index) is int and inputs and _is_readable(inputs[0])
    if not (name or has_indices) or outermost == _recorded_pass or not _is_new_batch(id(module)):
        return False
    counts = None
    if name is not None and _covers_tokens(keywords[name], inputs, keywords):
        counts = _count_mask(keywords[name], _RULES[name])
    elif name is None and type(index) is int and not inputs[0].dtype.is_floating_point:
        counts = _count_indices(inputs[0], index)
    if not _record(counts, id(module)):
        return False
    _recorded_pass = outermost
    return True


def note_loader(loader: Any, dataset: object, place: host.Place) -> None:
    """The first for its data counts, as a library may make another from the user's."""
    known = _loaders.get(id(dataset))
    if known is None or known[0]() is None:
        if len(_loaders) >= _MOST_REMEMBERED:
            _loaders.clear()
        _loaders[id(dataset)] = weakref.ref(loader), place


def _try_batch(iterator: Any, batch: Any) -> bool:
    if any(base is UserDict for base in type(batch).__mro__):  # as tokenizers give
        batch = facts.members_of(batch).get("data")
    mask = dict.get(batch, "attention_mask") if issubclass(type(batch), dict) else None
    if not _is_readable(mask) or not _is_new_batch("loader"):
        return False
    made = _loaders.get(id(facts.members_of(iterator).get("_dataset")))
    return _record(_count_mask(mask, "zero"), "loader", made[1] if made else None)


def _watch_calls(sparse: ModuleType) -> None:
    looks.on_calls(_RULES, sparse.Embedding, facts.listener(_NO_PADDING, _Pace(_try_call)))


def _watch_batches(module: ModuleType) -> None:
    next_batch = vars(module._BaseDataLoaderIter)["__next__"]
    looks.on_batches(next_batch, facts.listener(_NO_BATCHES, _Pace(_try_batch)))


host.after_import("torch.nn.modules.sparse", _NO_PADDING, _watch_calls)
host.after_import("torch.utils.data.dataloader", _NO_BATCHES, _watch_batches)
