"""What the scripts that describe a PyTorch program share: looking unseen, and recording a fact."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import _gapscope_host as host
import _gapscope_looks as looks

Result = TypeVar("Result")


def record(name: str, attributes: Mapping[str, object], place: host.Place | None = None) -> None:
    now_ns = host.now_ns()
    host.record("range", name, now_ns, now_ns, role="profiler", attributes=attributes, place=place)


def is_plain(value: object) -> bool:
    """Asking a subclass of Tensor anything could run the program's code."""
    torch = sys.modules["torch"]
    return type(value) is torch.Tensor or type(value) is torch.nn.Parameter


def members_of(value: object) -> dict[str, Any]:
    """Looking an attribute up could run the program's code."""
    try:
        members: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return members


def listener(loss: str, function: Callable[..., Result]) -> Callable[..., Result | None]:
    """A guarded callback whose questions to tensors go past the program's function modes."""

    def call(*arguments: Any) -> Result:
        with sys.modules["torch"]._C.DisableTorchFunction():
            return function(*arguments)

    return host.guarded(loss, call)


with host.setting_up("settings, padding and unoptimized parameters were not recorded"):
    looks.hide_with(sys.modules["torch._C"]._dynamo.eval_frame.set_eval_frame)
