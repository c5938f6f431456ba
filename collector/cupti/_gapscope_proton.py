"""Hands CUPTI over to Triton's profiler, which looks its functions up by hand."""

from types import ModuleType
from typing import Any

import _gapscope_host as host


def _make_way(profile: ModuleType) -> None:
    start = profile.libproton.start

    def make_way_and_start(*arguments: Any, **keywords: Any) -> Any:
        if any(isinstance(word, str) and word == "cupti" for word in arguments):  # the backend
            host.yield_gpu()
        return start(*arguments, **keywords)

    profile.libproton.start = make_way_and_start


host.after_import("triton.profiler.profile", "gapscope could not make way for Proton", _make_way)
