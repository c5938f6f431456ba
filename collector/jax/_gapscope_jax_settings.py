"""Records those of JAX's settings that bear on speed, where they are not as by default."""

from typing import Any

import _gapscope_host as host

LOSS = "JAX's settings were not recorded"

_DEFAULTS = {
    "jax_debug_nans": "off",
    "jax_debug_infs": "off",
    "jax_disable_jit": "off",
    "jax_check_tracer_leaks": "off",
    "jax_enable_checks": "off",
    "jax_enable_x64": "off",
    "jax_default_matmul_precision": "default",
}
_MOST_EVENTS = 256
_NO_LINE = host.Place("", -1)

_config: Any = None
# What this recording has been told.
_values = dict(_DEFAULTS)
_events = 0
_has_begun = False


def _value_of(name: str) -> str:
    holder = _config._value_holders.get(name)
    # Not what a `with` block has made of it for a moment.
    value = holder.get_global() if hasattr(holder, "get_global") else getattr(holder, "value", None)
    if _DEFAULTS[name] == "off":
        return "on" if value else "off"
    return value if isinstance(value, str) else _DEFAULTS[name]


def _record(name: str, place: host.Place | None) -> None:
    global _events
    value = _value_of(name)
    if value == _values[name] or (_events >= _MOST_EVENTS and value != _DEFAULTS[name]):
        return
    _values[name] = value
    _events += 1
    now_ns = host.now_ns()
    attributes = {"name": name, "value": value}
    host.record(
        "range", "setting", now_ns, now_ns, role="profiler", attributes=attributes, place=place
    )


def _updated(_start_ns: int, _self: object, name: str, *_: object, **__: object) -> None:
    if name in _DEFAULTS:
        _record(name, None)


def add_existing() -> None:
    """Adds what the environment set, or the program before this recording began."""
    global _events, _has_begun
    if _config is None:
        return
    if _has_begun:
        _values.update(_DEFAULTS)
        _events = 0
    _has_begun = True
    with host.feature(LOSS):
        for name in _DEFAULTS:
            _record(name, _NO_LINE)


def watch(config: Any) -> None:
    global _config
    host.observe(type(config), "update", LOSS, _updated)
    _config = config
