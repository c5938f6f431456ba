"""Records parameters whose gradients may be wasted: large embeddings', and those never applied."""

import sys
import weakref
from collections.abc import Iterator
from itertools import takewhile
from types import ModuleType
from typing import Any

import _gapscope_facts as facts
import _gapscope_host as host
import _gapscope_looks as looks
import _gapscope_modules as modules
import _gapscope_tensors as tensors

_NO_EMBEDDINGS = "large embeddings were not recorded, so advice cannot name their lines"
_NO_UNOPTIMIZED = "parameters that are in no optimizer were not looked for"
_LEAST_ELEMENTS = 1 << 18
_MOST_EMBEDDINGS = 64
# Both are among the steps that looks.cpp tells of.
_STEPS_TO_LOOK_AFTER = (4, 47)

_embeddings = 0
_optimizers: dict[int, tuple[weakref.ref[Any], host.Place]] = {}


def _before_sparse_is_set(module: Any, is_sparse: object) -> None:
    """Both constructors set it once the sizes are known, and so does that of any subclass."""
    global _embeddings
    kinds = sys.modules["torch.nn.modules.sparse"]
    members = facts.members_of(module)
    if not issubclass(type(module), kinds.Embedding | kinds.EmbeddingBag) or "sparse" in members:
        return
    weight = members.get("_parameters", {}).get("weight")
    if not facts.is_plain(weight) or weight.dim() != 2 or weight.numel() < _LEAST_ELEMENTS:
        return
    _embeddings += 1
    if _embeddings <= _MOST_EMBEDDINGS:
        rows, width = weight.shape
        facts.record(
            "embedding made", {"rows": rows, "width": width, "sparse": int(is_sparse is True)}
        )


def note_optimizer(optimizer: Any, place: host.Place) -> None:
    identity = id(optimizer)
    if identity not in _optimizers:
        forget = _optimizers.pop  # at exit, this module's globals may be gone
        _optimizers[identity] = weakref.ref(optimizer, lambda _: forget(identity, None)), place


def _optimized() -> Iterator[Any]:
    for reference, _ in list(_optimizers.values()):
        if (optimizer := reference()) is not None:
            for group in facts.members_of(optimizer).get("param_groups", ()):
                yield from group["params"]


def _after_step(optimizer: Any, steps: int) -> None:
    note_optimizer(optimizer, host.NOWHERE)  # it may be older than the recording
    if steps == 1:
        tensors.mark_free_parameters(_optimized())
    if steps not in _STEPS_TO_LOOK_AFTER:
        return
    optimized = {id(each): each for each in _optimized()}
    in_no_model = dict(optimized)
    sizes: dict[int, int] = {}
    paths = []
    for path, module in modules.with_paths():
        own = facts.members_of(module).get("_parameters")
        for each in list(own.values()) if isinstance(own, dict) else ():
            if id(each) in optimized:
                in_no_model.pop(id(each), None)
            elif facts.is_plain(each) and each.is_leaf and each.grad is not None:
                sizes[id(each)] = each.numel()
                paths.append(path.split("."))
    elements = sum(sizes.values())
    # In mixed precision by hand, the optimizer has a copy of each.
    if elements in (0, sum(each.numel() for each in in_no_model.values() if facts.is_plain(each))):
        return
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    common = ".".join(names[0] for names in levels)
    attributes = {"parameters": len(sizes), "elements": elements, "module": common}
    facts.record("unoptimized parameters", attributes, _optimizers[id(optimizer)][1])


def _watch_embeddings(_: ModuleType) -> None:
    looks.on_sparse(facts.listener(_NO_EMBEDDINGS, _before_sparse_is_set))


def _watch_steps(_: ModuleType) -> None:
    looks.on_steps(facts.listener(_NO_UNOPTIMIZED, _after_step))


host.after_import("torch.nn.modules.sparse", _NO_EMBEDDINGS, _watch_embeddings)
host.after_import("torch.optim.optimizer", _NO_UNOPTIMIZED, _watch_steps)
