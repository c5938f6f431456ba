"""Tells the count of memory what only Python knows: modules, parameters, and kept graphs."""

import re
import sys
import weakref
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import _gapscope_facts as facts
import _gapscope_host as host
import _gapscope_looks as looks
import _gapscope_memory as memory
import _gapscope_modules as modules

_NO_PARAMETERS = "memory is not divided among modules and parameters"
_NO_GRAPHS = "graphs that are kept after their backward pass were not looked for"
# These backward passes are all among those that looks.cpp tells of.
_PASSES_TO_MARK = (5, 8)
_PASS_TO_LOOK_AFTER = 20


class _Mark:
    """Lives as long as the node of a graph that it is put into."""


_recording = 0
_named: dict[int, str] = {}
_marks: list[weakref.ref[_Mark]] = []


def _mark_parameters(tensors: Iterable[Any], module: object) -> None:
    strided = sys.modules["torch"].strided
    for each in tensors:
        if not facts.is_plain(each) or each.layout is not strided or each.is_nested:
            continue
        if not each.is_meta and each.storage_offset() == 0:
            try:
                address = each.data_ptr()
            except RuntimeError:  # it has no storage, as under vmap
                continue
            memory.mark_parameter(str(each.device), address, each.nbytes, module)


def _tensors_of(module: object) -> list[Any]:
    members = facts.members_of(module)
    tables = members.get("_parameters"), members.get("_buffers")
    return [each for table in tables if isinstance(table, dict) for each in list(table.values())]


def _has_children(module: object) -> bool:
    children = facts.members_of(module).get("_modules")
    return isinstance(children, dict) and len(children) > 0


def _before_pass() -> None:
    global _recording
    if _recording != memory.recording_number() or len(_named) > 1 << 16:
        _recording = memory.recording_number()
        _named.clear()
    new = [(path, each) for path, each in modules.with_paths() if _named.get(id(each)) != path]
    trained = set()
    for path, module in new:
        if any(facts.is_plain(each) and each.requires_grad for each in _tensors_of(module)):
            trained.add(path.partition(".")[0])
    for path, module in new:
        _named[id(module)] = path
        # The like parts of repeated layers are read together.
        number = r"\.\d+\b" if _has_children(module) else r"\.\d+(?=\.)"
        name = re.sub(number, ".*", path).encode(errors="replace").decode()
        memory.name_module(module, name, path.partition(".")[0] not in trained)
        _mark_parameters(_tensors_of(module), module)


def mark_free_parameters(optimized: Iterable[Any]) -> None:
    """For a program without modules. A module's parameters would lose their module."""
    if not _named:
        _mark_parameters(optimized, None)


def _after_backward(roots: object, passes: int) -> None:
    if passes in _PASSES_TO_MARK:
        loss = roots[0] if type(roots) is tuple and roots else None
        if facts.is_plain(loss) and (node := loss.grad_fn) is not None:  # type: ignore[union-attr]
            node.metadata["gapscope"] = mark = _Mark()
            _marks.append(weakref.ref(mark))
    elif passes == _PASS_TO_LOOK_AFTER:
        # One may be kept by chance, as the best so far.
        if sum(mark() is not None for mark in _marks) >= len(_PASSES_TO_MARK):
            facts.record("graph kept", {})
        _marks.clear()


def _watch(_: ModuleType) -> None:
    looks.on_passes(facts.listener(_NO_PARAMETERS, _before_pass))
    looks.on_backward(facts.listener(_NO_GRAPHS, _after_backward))


host.after_import("torch.nn.modules.module", _NO_PARAMETERS, _watch)
