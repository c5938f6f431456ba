"""Records PyTorch's switches as they are while the model runs, each at the line that set it."""

import os
import sys
from collections import Counter
from types import ModuleType
from typing import Any

import _gapscope_facts as facts
import _gapscope_host as host
import _gapscope_looks as looks
import _gapscope_setters as setters

_NO_SETTINGS = "PyTorch's settings were not recorded, so no finding can go by them"
_NO_LINES = "PyTorch's settings were recorded without the lines that set them"
_MOST_CHANGES = 8
# Switched on anew before this many looks, anomaly detection is taken to be on in every step.
_LEAST_RETURNS = 3

_PRECISION = "_set_fp32_precision_setter"
_INFERENCE = "inference_mode"
# The functions of torch._C that set each, and their choices that do. "?" stands for the value.
_SET_BY = {
    "anomaly_detection": [("set_anomaly_enabled", "?")],
    "deterministic": [("_set_deterministic_algorithms", "?")],
    "gradients": [("_set_grad_enabled", "off")],
    "autocast": [("set_autocast_enabled", "on")],
    "matmul_precision": [
        ("_set_float32_matmul_precision", ""),
        ("_set_cublas_allow_tf32", "on"),
        ("_set_cublas_allow_tf32", "off"),
        (_PRECISION, "matmul"),
        (_PRECISION, ""),
    ],
    "cudnn_tf32": [("_set_cudnn_allow_tf32", "?"), (_PRECISION, "conv"), (_PRECISION, "")],
    "cudnn_benchmark": [("_set_cudnn_benchmark", "?")],
    "default_dtype": [("_set_default_dtype", ""), ("_set_default_tensor_type", "")],
    "threads": [("set_num_threads", "")],
}

_setters: dict[str, object] = {}


def _flag(is_on: object) -> str:
    return "on" if is_on else "off"


def _dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _precisions(native: Any) -> tuple[str, str]:
    """Of products and of cuDNN. The older getters warn or raise where there is the newer one."""
    precision_of = getattr(native, "_get_fp32_precision_getter", None)
    if precision_of is None:
        return native._get_float32_matmul_precision(), _flag(native._get_cudnn_allow_tf32())
    used = precision_of("cuda", "matmul"), precision_of("mkldnn", "matmul")
    products = "medium" if "bf16" in used else "high" if "tf32" in used else "highest"
    return products, _flag(precision_of("cuda", "conv") == "tf32")


def _autocast(native: Any) -> str:
    for device in ("cuda", "cpu", "xpu"):
        if native.is_autocast_enabled(device):
            return _dtype_name(native.get_autocast_dtype(device))
    return "off"


def _gradients(native: Any) -> str:
    return "inference" if native.is_inference_mode_enabled() else _flag(native.is_grad_enabled())


def _place_of(name: str, value: str) -> host.Place:
    # These are switched back in every step, which does not make the default the program's choice.
    if (name, value) in (("gradients", "on"), ("autocast", "off")):
        return host.NOWHERE
    ways = [(_INFERENCE, "")] if value == "inference" else _SET_BY.get(name, [])
    found = (
        setters.calls_of(_setters.get(way), choice.replace("?", value)) for way, choice in ways
    )
    calls = max(filter(None, found), key=lambda each: each[0], default=None)
    if calls is None:
        return host.NOWHERE
    # A layer that opts out of autocast switches it on again as it ends.
    _, _, first, latest = calls
    return host.place_at(*(first if name == "autocast" else latest))


class _Recording:
    """A thread's modes change within a step, so one value is made of all that the looks saw."""

    def __init__(self, identity: tuple[int, int]) -> None:
        self.identity = identity
        self._values: dict[str, str] = {}
        self._changes: Counter[str] = Counter()
        self._votes: Counter[str] = Counter()
        self._looks = 0
        self._has_modules = False
        self._has_backward = False
        self._autocast = "off"
        self._anomaly_calls = 0
        self._anomaly_returns = 0

    def look(self, occasion: str) -> None:
        native = sys.modules["torch"]._C
        products, cudnn = _precisions(native)
        if self._autocast == "off":
            self._autocast = _autocast(native)
        values = {
            "anomaly_detection": _flag(self._anomaly_recurs() or native.is_anomaly_enabled()),
            "deterministic": _flag(native._get_deterministic_algorithms()),
            "gradients": self._usual_gradients(occasion, _gradients(native)),
            "autocast": self._autocast,
            "matmul_precision": products,
            "cudnn_tf32": cudnn,
            "cudnn_benchmark": _flag(native._get_cudnn_benchmark()),
            "default_dtype": _dtype_name(native.get_default_dtype()),
            "threads": str(native.get_num_threads()),
            "launch_blocking": _flag(os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"),
        }
        for name, value in values.items():
            if self._values.get(name) != value and self._changes[name] < _MOST_CHANGES:
                self._values[name] = value
                self._changes[name] += 1
                facts.record("setting", {"name": name, "value": value}, _place_of(name, value))

    def _anomaly_recurs(self) -> bool:
        calls = setters.calls_of(_setters.get("set_anomaly_enabled"), "on")
        if calls is not None and calls[1] != self._anomaly_calls:
            self._anomaly_calls = calls[1]
            self._anomaly_returns += 1
        return self._anomaly_returns >= _LEAST_RETURNS

    def _usual_gradients(self, occasion: str, seen: str) -> str:
        self._has_backward |= occasion == "backward"
        if occasion == "module" and not self._has_modules:
            self._has_modules = True
            # What was seen so far was the set-up, whose initializers switch gradients off.
            self._votes.clear()
            if self._values.get("gradients") == "off":
                del self._values["gradients"]
        # A later look stands for more calls.
        self._looks += 1
        self._votes[seen] += self._looks
        return "on" if self._has_backward else max(self._votes, key=self._votes.__getitem__)


_recording = _Recording((0, 0))


def _look(occasion: str, recording: int) -> None:
    global _recording
    # A loader's worker has settings of PyTorch's choosing, and its transforms may be modules.
    if getattr(sys.modules.get("torch.utils.data._utils.worker"), "_worker_info", None) is not None:
        return
    identity = os.getpid(), recording
    if _recording.identity != identity:
        _recording = _Recording(identity)
    _recording.look(occasion)


def _watch_setters(grad_mode: ModuleType) -> None:
    native = vars(sys.modules["torch"]._C)
    names = {name for ways in _SET_BY.values() for name, _ in ways}
    _setters.update({name: native[name] for name in names if name in native})
    _setters[_INFERENCE] = vars(grad_mode.inference_mode)["__enter__"]
    for setter in _setters.values():
        setters.watch(setter)


host.after_import("torch.autograd.grad_mode", _NO_LINES, _watch_setters)
host.after_import(
    "torch.nn.modules.sparse",
    _NO_SETTINGS,
    lambda _: looks.on_settings(facts.listener(_NO_SETTINGS, _look)),
)
