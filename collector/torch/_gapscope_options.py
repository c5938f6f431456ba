"""Records how each optimizer and DataLoader is set up, so that advice names only what it takes.

It records flags and counts as it is made or iterated, and adds nothing to a step.
frameworks/pytorch/optimizers.cpp and analyzers/findings/shared/loaders.cpp read the events.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from types import ModuleType
from typing import Any

import _gapscope_facts as facts
import _gapscope_host as host
import _gapscope_padding as padding
import _gapscope_parameters as parameters
import _gapscope_passes as passes

_NO_OPTIMIZERS = "the optimizers' options were not recorded, so advice goes by their names"
_NO_LOADERS = "the data loaders' options were not recorded, so advice cannot go by them"
_OPTIONS = ("fused", "foreach", "capturable")

# A program may add hundreds of parameter groups, or iterate anew for each batch.
_QUIET_NS = 1_000_000_000
_MOST_REMEMBERED = 256
_MOST_WRAPPERS = 16
_recorded_ns: dict[Hashable, int] = {}


def _record(name: str, attributes: Mapping[str, str | int], identity: int = 0) -> None:
    now_ns = host.now_ns()
    key = (identity, *attributes.items())
    if now_ns - _recorded_ns.get(key, -_QUIET_NS) < _QUIET_NS:
        return
    if len(_recorded_ns) >= _MOST_REMEMBERED:
        _recorded_ns.clear()
    _recorded_ns[key] = now_ns
    facts.record(name, attributes)


def _constructor_names(kind: type) -> set[str]:
    """With those of the base classes, as far as `**keywords` can reach them."""
    names: set[str] = set()
    for base in kind.__mro__:
        if "__init__" not in vars(base):
            continue
        code = getattr(inspect.unwrap(vars(base)["__init__"]), "__code__", None)
        if code is None:
            break
        names.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        if not code.co_flags & inspect.CO_VARKEYWORDS:
            break
    return names


def _layout_of(tensors: Iterable[Any]) -> str:
    """On a CPU, a fused kernel updates the wrong elements of a strided view, with no error."""
    torch = sys.modules["torch"]
    layout = "dense"
    for each in tensors:
        if not facts.is_plain(each):
            layout = "unknown"
        elif not (
            each.is_floating_point()
            and each.layout == torch.strided
            and (each.is_contiguous() or each.is_contiguous(memory_format=torch.channels_last))
        ):
            return "other"
    return layout


def _is_in_use(coefficient: object) -> bool:
    """A tensor counts as in use, since reading it could wait for a device."""
    return coefficient != 0 if isinstance(coefficient, int | float) else coefficient is not None


def _record_group(optimizer: Any, group: Mapping[str, Any], *, is_restored: bool) -> None:
    kind = type(optimizer)
    names = _constructor_names(kind)
    step_module = getattr(inspect.unwrap(kind.step), "__module__", None) or ""
    has_own_step = not step_module.startswith("torch.optim.")
    # A subclass's constructor may not pass on what the step that it inherits would heed.
    hidden = {option for option in _OPTIONS if option in group and not has_own_step} - names
    tensor = sys.modules["torch"].Tensor
    betas = group.get("betas")
    rates = [group.get("lr"), *(betas if isinstance(betas, tuple | list) else ())]
    flags = {
        **{f"takes_{option}": option in names | hidden for option in _OPTIONS},
        **{option: group.get(option) is True for option in (*_OPTIONS, "differentiable")},
        "own_step": has_own_step,
        "hides_options": bool(hidden),
        "tensor_rate": any(isinstance(rate, tensor) for rate in rates),
        "restored": is_restored,
        **{name: _is_in_use(group.get(name)) for name in ("weight_decay", "momentum")},
    }
    attributes: dict[str, str | int] = {name: int(flag) for name, flag in flags.items()}
    attributes |= {
        "class": kind.__name__,
        "layout": _layout_of(group["params"]),
        "parameters": len(group["params"]),
        "elements": sum(each.numel() for each in group["params"] if facts.is_plain(each)),
    }
    _record("optimizer options", attributes)


def _unwrapped(optimizer: Any) -> Any:
    """Lightning's wrappers are of a class made on the spot from that of what they wrap."""
    base = sys.modules["torch.optim.optimizer"].Optimizer
    for name in ("_optimizer", "optimizer"):
        inner = vars(optimizer).get(name)
        if isinstance(inner, base) and isinstance(optimizer, type(inner)):
            return inner
    return optimizer


def _after_new_group(optimizer: Any) -> None:
    optimizer = _unwrapped(optimizer)
    parameters.note_optimizer(optimizer, host.users_place())
    # What PyTorch's own wrapper calls, inside the step's range.
    passes.watch_step(getattr(type(optimizer).step, "__wrapped__", None))
    for group in optimizer.param_groups[-1:]:
        _record_group(optimizer, group, is_restored=False)


def _after_restoring(optimizer: Any) -> None:
    """A checkpoint's options replace those of the constructor."""
    optimizer = _unwrapped(optimizer)
    for group in optimizer.param_groups:
        _record_group(optimizer, group, is_restored=True)


def _number_of(dataset: Any) -> int:
    """Ties a loader to where it was made, also if a library makes it anew for the same data."""
    return id(dataset) >> 4 & 0xFFFFFF


def _behind_wrappers(dataset: Any) -> tuple[type, bool]:
    """The class that has the rows, and whether a loader's fetch of a whole batch reaches it."""
    kinds = sys.modules["torch.utils.data.dataset"]
    passes_batches = True
    for _ in range(_MOST_WRAPPERS):
        kind = type(dataset)
        if issubclass(kind, kinds.Subset) and kind.__getitem__ is kinds.Subset.__getitem__:
            inner = facts.members_of(dataset).get("dataset")
        elif issubclass(kind, kinds.ConcatDataset) and not _fetches_batches(kind):
            parts = facts.members_of(dataset).get("datasets")
            inner = parts[0] if type(parts) is list and parts else None
            passes_batches = False
        else:
            break
        if inner is None:
            break
        dataset = inner
    return type(dataset), passes_batches and _fetches_batches(type(dataset))


def _fetches_batches(kind: type) -> bool:
    found = (vars(base)["__getitems__"] for base in kind.__mro__ if "__getitems__" in vars(base))
    return next(found, None) is not None


def _batch_size_of(loader: Any) -> int:
    """A loader that was given a batch sampler has no size itself."""
    size = loader.batch_size
    if size is None:
        size = facts.members_of(loader.batch_sampler).get("batch_size")
    return size if type(size) is int else 0


def _after_new_iterator(loader: Any) -> None:
    kind, fetches_batches = _behind_wrappers(loader.dataset)
    iterable = sys.modules["torch.utils.data.dataset"].IterableDataset
    attributes: dict[str, str | int] = {
        "iterable": int(isinstance(loader.dataset, iterable)),
        "workers": int(loader.num_workers),
        "persistent_workers": int(bool(loader.persistent_workers)),
        "pin_memory": int(bool(loader.pin_memory)),
        "cores": len(os.sched_getaffinity(0)),
        "dataset": _number_of(loader.dataset),
        "dataset_class": kind.__name__,
        "batch_size": _batch_size_of(loader),
        "batched_fetch": int(fetches_batches),
    }
    _record("data loader options", attributes, id(loader))


def _after_new_loader(loader: Any) -> None:
    padding.note_loader(loader, loader.dataset, host.users_place())
    _record("data loader made", {"dataset": _number_of(loader.dataset)})


def _unseen_by_dynamo(function: Callable[[Any], None], argument: Any) -> None:
    """Under a compiled function, Dynamo would try to compile all that we call."""
    set_eval_frame = sys.modules["torch"]._C._dynamo.eval_frame.set_eval_frame
    previous = set_eval_frame(None)
    try:
        with sys.modules["torch"]._C.DisableTorchFunction():
            function(argument)
    finally:
        set_eval_frame(previous)


def _observe(owner: type, name: str, loss: str, after: Callable[[Any], None]) -> None:
    """Unlike `host.observe` it keeps the signature, which libraries inspect."""
    original = getattr(owner, name)
    tell = host.guarded(loss, functools.partial(_unseen_by_dynamo, after))

    @functools.wraps(original)
    def observed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = original(self, *arguments, **keywords)
        tell(self)
        return result

    setattr(owner, name, observed)


def _hook_optimizers(module: ModuleType) -> None:
    _observe(module.Optimizer, "add_param_group", _NO_OPTIMIZERS, _after_new_group)
    _observe(module.Optimizer, "load_state_dict", _NO_OPTIMIZERS, _after_restoring)


def _hook_loaders(module: ModuleType) -> None:
    _observe(module.DataLoader, "_get_iterator", _NO_LOADERS, _after_new_iterator)
    # The constructor ends with this, and itself is inspected and warns of its caller.
    host.observe(
        module.DataLoader,
        "check_worker_number_rationality",
        _NO_LOADERS,
        lambda _start_ns, loader: _unseen_by_dynamo(_after_new_loader, loader),
    )


host.after_import("torch.optim.optimizer", _NO_OPTIMIZERS, _hook_optimizers)
host.after_import("torch.utils.data.dataloader", _NO_LOADERS, _hook_loaders)
