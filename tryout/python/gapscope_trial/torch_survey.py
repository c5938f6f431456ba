"""PyTorch's optimizers, loaders and modules, each with the user's line that made it."""

import sys
import time
from contextlib import suppress
from typing import Any

from . import values
from .loading import when_imported
from .order import Json, is_users_file, real_path
from .reach import reach_of
from .seeds import global_states
from .survey import Survey
from .wrapping import around

_SHOWN_OPTIONS = ("fused", "foreach", "weight_decay", "momentum", "differentiable", "eps")


def _origin() -> Json:
    """The user's call, and the class of the library's object that it went to."""
    frame, maker = sys._getframe(1), None
    while frame.f_back and not is_users_file(frame.f_code.co_filename):
        if "self" in frame.f_locals and frame.f_globals.get("__package__") != __package__:
            maker = type(frame.f_locals["self"])
        frame = frame.f_back
    # Python 3.10 knows no columns.
    positions = list(getattr(frame.f_code, "co_positions", list)())
    _, last_line, _, last_column = positions[frame.f_lasti // 2] if positions else [None] * 4
    return {
        "file": real_path(frame.f_code.co_filename),
        "line": frame.f_lineno,
        "end": last_column and [last_line, last_column],
        "maker": f"{maker.__module__}.{maker.__name__}" if maker else "",
    }


def _parameters_of(optimizer: Any) -> list[Any]:
    return [each for group in optimizer.param_groups for each in group["params"]]


class TorchSurvey:
    def __init__(self, survey: Survey, torch: Any) -> None:
        self.survey, self.torch = survey, torch
        self.optimizers: dict[Any, Json] = {}
        self.loaders: dict[Any, Json] = {}
        self.embeddings: dict[Any, Json] = {}
        self.backward_passes = 0
        self.has_anomaly_mode = self.has_autocast = False
        self._watch_constructors()
        self._watch_training()
        self._watch_loading()
        survey.describers.append(self.described)

    def _watch_constructors(self) -> None:
        torch = self.torch
        for kind, made in (
            (torch.optim.Optimizer, self.optimizers),
            (torch.utils.data.DataLoader, self.loaders),
            (torch.nn.Embedding, self.embeddings),
            (torch.nn.EmbeddingBag, self.embeddings),
        ):

            @around(kind, "__init__")
            def _(make: Any, it: Any, *given: Any, _made: Any = made, **options: Any) -> None:
                make(it, *given, **options)
                _made[it] = _origin() | {"ns": 0, "count": 0}

    def _watch_training(self) -> None:
        for name in "backward", "grad":

            @around(self.torch.autograd, name)
            def _(differentiate: Any, *arguments: Any, **options: Any) -> Any:
                if not values.is_compiling():
                    self.backward_passes += 1
                    self.has_anomaly_mode |= self.torch.is_anomaly_enabled()
                    self.survey.note("backward")
                return differentiate(*arguments, **options)

        @around(self.torch.autocast, "__enter__")
        def _(enter: Any, autocast: Any) -> Any:
            if not values.is_compiling():
                self.has_autocast |= getattr(autocast, "_enabled", True)
            return enter(autocast)

        hooks = sys.modules["torch.optim.optimizer"]
        hooks.register_optimizer_step_pre_hook(self._before_step)
        hooks.register_optimizer_step_post_hook(self._after_step)

    def _before_step(self, optimizer: Any, *_: object) -> None:
        if values.is_compiling() or not (facts := self.optimizers.get(optimizer)):
            return
        self.survey.note("optimizer")
        facts["count"] += 1
        if facts["count"] <= 2:
            facts["is_dense"] = all(map(self._can_be_fused, _parameters_of(optimizer)))
        facts["began_ns"] = time.monotonic_ns()

    def _after_step(self, optimizer: Any, *_: object) -> None:
        if not values.is_compiling() and "began_ns" in (
            facts := self.optimizers.get(optimizer, {})
        ):
            facts["ns"] += time.monotonic_ns() - facts.pop("began_ns")

    def _can_be_fused(self, parameter: Any) -> bool:
        """On a CPU, the fused kernels take any other strides for contiguous, and say nothing."""
        gradient = parameter.grad
        return bool(
            parameter.is_floating_point()
            and (
                parameter.is_contiguous()
                or parameter.is_contiguous(memory_format=self.torch.channels_last)
            )
            and (gradient is None or not gradient.is_sparse)
        )

    def _watch_loading(self) -> None:
        data = self.torch.utils.data

        @around(data.DataLoader, "__iter__")
        def _(begin: Any, loader: Any) -> Any:
            start_ns = time.monotonic_ns()
            iterator = begin(loader)
            if facts := self.loaders.get(loader):
                facts["ns"] += time.monotonic_ns() - start_ns
                facts["epochs"] = facts.get("epochs", 0) + 1
                iterator.gapscope_facts = facts
            return iterator

        @around(data.dataloader._BaseDataLoaderIter, "__next__")
        def _(fetch: Any, iterator: Any) -> Any:
            facts = getattr(iterator, "gapscope_facts", {"count": 9, "ns": 0})
            self.survey.note("loader")
            states = global_states() if facts["count"] == 1 else None
            start_ns = time.monotonic_ns()
            try:
                batch = fetch(iterator)
            finally:
                facts["ns"] += time.monotonic_ns() - start_ns
            facts["count"] += 1
            if states:
                facts["draws"] = global_states() != states
            return batch

    def _optimizer(self, optimizer: Any) -> Json:
        parameters, groups = _parameters_of(optimizer), optimizer.param_groups
        kind = type(optimizer)
        code = getattr(kind.__init__, "__code__", None)
        options = {
            name: max(float(group.get(name) or 0) for group in groups) for name in _SHOWN_OPTIONS
        }
        return {
            "class": f"{kind.__module__}.{kind.__name__}",
            "accepts": code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if code
            else [],
            "options": options,
            "is_on_gpu": any(parameter.is_cuda for parameter in parameters),
        }

    def _loader(self, loader: Any) -> Json:
        return {
            "workers": loader.num_workers,
            "is_persistent": loader.persistent_workers,
            "pins": loader.pin_memory,
            "is_iterable": isinstance(loader.dataset, self.torch.utils.data.IterableDataset),
            "reach": reach_of([loader.dataset, loader.collate_fn, loader.worker_init_fn]),
        }

    def _embedding(self, table: Any) -> Json:
        holders = [
            number
            for number, optimizer in enumerate(self.optimizers)
            if any(each is table.weight for each in _parameters_of(optimizer))
        ]
        is_dense = table.weight.requires_grad and not table.sparse
        size = table.weight.numel() * is_dense
        return {"class": type(table).__name__, "size": size, "optimizers": holders}

    def _untrained_parts(self, module: Any, trained: set[int], path: str = "") -> list[str]:
        """The largest submodules that get gradients, though no optimizer has any of theirs."""
        parameters = list(module.parameters())
        if not any(id(each) in trained for each in parameters):
            has_gradients = any(each.is_leaf and each.grad is not None for each in parameters)
            return [path] if has_gradients else []
        return [
            part
            for name, child in module.named_children()
            for part in self._untrained_parts(
                child, trained, f"{path}[{name}]" if name.isdecimal() else f"{path}.{name}"
            )
        ]

    def _module(self, module: Any) -> Json:
        trained = {id(each) for optimizer in self.optimizers for each in _parameters_of(optimizer)}
        kernels = [m.weight for m in module.modules() if isinstance(m, self.torch.nn.Conv2d)]
        layout = self.torch.channels_last
        return {
            "id": id(module),
            "is_compiled": hasattr(module, "_orig_mod")
            or getattr(module, "_compiled_call_impl", None) is not None
            or isinstance(module, self.torch.jit.ScriptModule),
            "is_leaf": not any(module.children()) and not values.is_users_object(module),
            "is_channels_first": not all(k.is_contiguous(memory_format=layout) for k in kernels),
            "untrained": self._untrained_parts(module, trained) if trained else [],
        }

    def _has_tf32(self) -> bool:
        products = self.torch.backends.cuda.matmul
        return getattr(products, "fp32_precision", "") == "tf32" or bool(products.allow_tf32)

    def described(self) -> Json:
        torch = self.torch
        has_gpu = torch.cuda.is_initialized()
        has_bfloat16 = has_gpu and torch.cuda.get_device_capability() >= (8, 0)
        if not has_gpu:
            with suppress(AttributeError):
                has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
        sites = self.survey.sites.items()
        return {
            "optimizers": [facts | self._optimizer(it) for it, facts in self.optimizers.items()],
            "loaders": [facts | self._loader(it) for it, facts in self.loaders.items()],
            "embeddings": [facts | self._embedding(it) for it, facts in self.embeddings.items()],
            "modules": {k: self._module(s.callee) for k, s in sites if values.is_module(s.callee)},
            "torch": {
                "threads": torch.get_num_threads(),
                "has_gpu": has_gpu,
                "has_bfloat16": has_bfloat16,
                "has_autocast": self.has_autocast,
                "has_tf32": has_gpu and self._has_tf32(),
                "has_anomaly_mode": self.has_anomaly_mode,
                "backward_passes": self.backward_passes,
            },
        }


def watch(survey: Survey) -> None:
    when_imported("torch", lambda torch: TorchSurvey(survey, torch))
