"""The collector's own functions, from spool_module.cpp. Probes use them through _gapscope_host."""

from collections.abc import Callable
from types import CodeType
from typing import Any

def append_event(
    kind: str,
    role: str,
    name: str,
    start_ns: int,
    end_ns: int,
    attributes_json: str,
    file: str,
    function: str,
    line: int,
    size_bytes: int,
    /,
) -> None: ...
def is_users_file(path: str, /) -> bool: ...
def users_code_point() -> tuple[CodeType, int] | None: ...
def is_recording() -> bool: ...
def in_window() -> bool: ...
def observed(
    function: Callable[..., Any],
    listener: Callable[[int, tuple[Any, ...], dict[str, Any] | None], object],
    /,
) -> Callable[..., Any] | None: ...
def as_method(function: Callable[..., Any], /) -> Any: ...
def warn(message: str, /) -> None: ...
def yield_gpu() -> None: ...
