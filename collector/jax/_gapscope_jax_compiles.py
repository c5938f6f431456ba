"""Records JAX's tracing, lowering and compiling."""

import functools
import sys
from types import ModuleType
from typing import Any

import _gapscope_host as host
import _gapscope_jax_native as native
import _gapscope_jax_programs as programs
import _gapscope_jax_reasons as reasons

LOSS = "JAX's compiles were not recorded"

# By the name under which JAX keeps each event's name.
_PHASES = {
    "JAXPR_TRACE_EVENT": "tracing",
    "JAXPR_TO_MLIR_MODULE_EVENT": "lowering",
    "BACKEND_COMPILE_EVENT": "XLA",
}
_NO_CALL = (None, (), None, 0)

_explain = host.guarded(reasons.LOSS, reasons.explain)


def _record_phase(phase: str, seconds: float, reported_name: str | None) -> None:
    end_ns = host.now_ns()
    start_ns = end_ns - max(0, int(seconds * 1e9))
    jitted, values, names, called_ns = native.dispatch_in_progress(start_ns - 2) or _NO_CALL
    called_name = jitted and programs.plain_name(jitted.__getstate__()["function_name"])
    name = programs.plain_name(reported_name or called_name or "a jitted function")
    start_ns = max(start_ns, called_ns + 2)
    attributes = {"function": name, "phase": phase}
    host.record("compile", f"{phase} {name}", start_ns, end_ns, attributes=attributes)
    if phase != "XLA":
        return

    # One event around all of a compile: a call that compiles has done nothing else until now.
    attributes = {"function": name}
    if jitted is not None and name == called_name:
        start_ns = called_ns + 2
        positional_count = len(values) - len(names or ())
        keywords = dict(zip(names or (), values[positional_count:], strict=True))
        if reason := _explain(name, jitted, values[:positional_count], keywords):
            attributes["reason"] = reason
    host.record("compile", f"compile {name}", start_ns - 1, end_ns + 1, attributes=attributes)


def watch(dispatch: ModuleType, monitoring: ModuleType) -> None:
    phases = {getattr(dispatch, constant): phase for constant, phase in _PHASES.items()}

    def on_duration(event: str, seconds: float, **details: Any) -> None:
        if event in phases:
            _record_phase(phases[event], seconds, details.get("fun_name"))

    listener = host.guarded(LOSS, on_duration)
    monitoring.register_event_duration_secs_listener(listener)
    clear = getattr(monitoring, "clear_event_listeners", None)
    if clear is None:
        return

    @functools.wraps(clear)
    def clear_all_but_ours() -> None:
        clear()
        monitoring.register_event_duration_secs_listener(listener)

    for module in (monitoring, sys.modules.get("jax.monitoring")):
        if getattr(module, "clear_event_listeners", None) is clear:
            setattr(module, "clear_event_listeners", clear_all_but_ours)  # noqa: B010
