"""The collector's own functions for modules, backward passes and optimizers, from passes.cpp."""

import weakref
from collections.abc import Callable
from typing import Any

def watch_modules(
    module_type: type,
    tensor_type: type,
    call: Callable[..., object],
    set_attribute: Callable[..., object],
    name_of: Callable[[Any, bool], str | None],
    owners: list[weakref.ref[Any]],
    set_eval_frame: Callable[[Any], object],
    disable_modes: type,
    /,
) -> None: ...
def watch_backward(run_backward: Callable[..., object], /) -> None: ...
def watch_step(step: object, /) -> None: ...
