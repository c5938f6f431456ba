"""PyTorch's losses, parameters and samples, with the loaders' random numbers held equal."""

import itertools
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

from . import values
from .loading import when_imported
from .order import ORDER, VARIANT
from .results import Results
from .seeds import own_stream
from .wrapping import around


def _watch_losses(torch: Any, results: Results) -> None:
    @around(torch.autograd, "backward")
    def _(backward: Any, tensors: Any, *arguments: Any, **options: Any) -> Any:
        if not values.is_compiling():
            results.see("losses", "the losses", tensors)
        return backward(tensors, *arguments, **options)

    @around(torch.autocast, "__enter__")
    def _(enter: Any, autocast: Any) -> Any:
        if not values.is_compiling() and getattr(autocast, "_enabled", True):
            results.note_half_precision()
        return enter(autocast)


def _watch_parameters(hooks: Any, results: Results) -> None:
    """By how far they have moved, which a wrong update changes long before it changes them."""
    starts: weakref.WeakKeyDictionary[Any, tuple[str, list[float]]] = weakref.WeakKeyDictionary()
    numbers = itertools.count(1)
    # A few units in float32's last place, which show how far this training amplifies rounding.
    nudges = itertools.cycle([5e-7, 5e-7, -1e-6])

    def parameters_of(optimizer: Any) -> list[Any]:
        return [each for group in optimizer.param_groups for each in group["params"]]

    def before(optimizer: Any, *_: object) -> None:
        if not values.is_compiling() and optimizer not in starts:
            parameters = parameters_of(optimizer)
            name = f"the updates of optimizer {next(numbers)} ({len(parameters)} tensors)"
            starts[optimizer] = name, values.sketch_of(parameters)

    def after(optimizer: Any, *_: object) -> None:
        if not values.is_compiling() and optimizer in starts:
            name, start = starts[optimizer]
            if results.is_due("parameters", name):
                results.keep(name, parameters_of(optimizer), less=start)
            # A schedule that is lost, or a small decay, would take far longer to show in those.
            group = optimizer.param_groups[0]
            for option in "lr", "weight_decay":
                if isinstance(group.get(option), float | int):
                    series = name.replace("the updates", f"the values of {option}")
                    results.see("options", series, float(group[option]))
            nudge(optimizer)

    def nudge(optimizer: Any) -> None:
        factor = 1 + next(nudges)
        for parameter in parameters_of(optimizer) if ORDER["nudges"] else ():
            parameter.data.mul_(factor)

    @around(hooks.Optimizer, "__init__")
    def _(make: Any, optimizer: Any, *arguments: Any, **options: Any) -> None:
        make(optimizer, *arguments, **options)
        nudge(optimizer)

    hooks.register_optimizer_step_pre_hook(before)
    hooks.register_optimizer_step_post_hook(after)


def _watch_samples(data: Any, results: Results) -> None:
    """Workers draw other numbers than the main process, and so does a loader that keeps them."""
    epochs = itertools.count()

    @around(data.dataloader._BaseDataLoaderIter, "__next__")
    def _(fetch: Any, iterator: Any) -> Any:
        batch = fetch(iterator)
        results.see("samples", "the samples", batch)
        return batch

    loaders = itertools.count()

    @around(data.DataLoader, "__iter__")
    def _(begin: Any, loader: Any) -> Any:
        with own_stream(next(loaders)):
            return begin(loader)

    @around(data.BatchSampler, "__iter__")
    def _(begin: Any, sampler: Any) -> Iterator[Any]:
        epoch = next(epochs)
        if generator := getattr(sampler.sampler, "generator", None):
            getattr(generator, "manual_seed", int)(epoch)
        with own_stream(epoch):
            batches = itertools.islice(begin(sampler), VARIANT["batches_per_epoch"])
            first = list(itertools.islice(batches, 1))
        yield from itertools.chain(first, batches)

    @around(data._utils.fetch._MapDatasetFetcher, "fetch")
    def _(fetch: Any, fetcher: Any, indices: Any) -> Any:
        with own_stream(zlib.crc32(repr(indices).encode())):
            return fetch(fetcher, indices)


def watch(results: Results) -> None:
    when_imported("torch", lambda torch: _watch_losses(torch, results))
    when_imported("torch.optim.optimizer", lambda hooks: _watch_parameters(hooks, results))
    when_imported("torch.utils.data", lambda data: _watch_samples(data, results))
    if VARIANT["compiled_code_draws"]:
        when_imported("torch._inductor.config", lambda c: setattr(c, "fallback_random", True))
