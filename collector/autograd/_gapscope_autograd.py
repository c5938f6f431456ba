"""Records the backward passes of autograd, the library that differentiates NumPy code."""

from types import ModuleType

import _gapscope_host as host

_LOSS = "autograd's backward passes were not recorded, so they give no steps"


def _on_backward_pass(start_ns: int, *_arguments: object, **_keywords: object) -> None:
    host.record("range", "autograd backward pass", start_ns, host.now_ns(), role="backward")


def _watch(core: ModuleType) -> None:
    host.observe(core, "backward_pass", _LOSS, _on_backward_pass)


host.after_import("autograd.core", _LOSS, _watch)
