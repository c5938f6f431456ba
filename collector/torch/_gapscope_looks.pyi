"""The collector's own functions that call a script now and then, from looks.cpp.

Listeners must be guarded. Those that return a number are called again after that many nanoseconds,
and after None, never.
"""

from collections.abc import Callable
from typing import Any

def hide_with(set_eval_frame: Callable[[Any], object], /) -> None: ...

# With the occasion ("module", "backward" or "operator") and the number of the recording.
def on_settings(listener: Callable[[str, int], None], /) -> None: ...

# Before some of the outermost calls of a module.
def on_passes(listener: Callable[[], None], /) -> None: ...

# After some backward passes, with the tensors that they began at, and the number of passes so far.
def on_backward(listener: Callable[[object, int], None], /) -> None: ...

# After some of the optimizers' steps, with the number of steps so far.
def on_steps(listener: Callable[[Any, int], None], /) -> None: ...

# Before a module's attribute `sparse` is set.
def on_sparse(listener: Callable[[Any, object], None], /) -> None: ...

# Before a call with one of the keywords, or of an embedding with a padding index: the module and
# all arguments, the keywords of the last ones, and the number of the outermost call.
def on_calls(
    keywords: dict[str, Any],
    embedding_type: type,
    listener: Callable[[tuple[Any, ...], tuple[str, ...] | None, int], int | None],
    /,
) -> None: ...

# With a loader's iterator and the batch that it gave.
def on_batches(
    next_batch: Callable[..., object], listener: Callable[[Any, Any], int | None], /
) -> None: ...
