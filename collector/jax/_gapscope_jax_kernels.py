"""Starts and stops XLA's profiler for kernel_windows.cpp, and makes way for the program's own."""

import atexit
import builtins
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import _gapscope_host as host
import _gapscope_jax_native as native
import _gapscope_jax_programs as programs

LOSS = "XLA's profiler cannot be used, so each CPU program shows as one kernel"

_PEEK_S = 0.0003
_TENSORFLOWS_TRACER = "tensorflow.python.profiler.trace"
_STAND_IN = ModuleType(_TENSORFLOWS_TRACER)


def _import_all_but_tensorflow(name: str, *arguments: Any) -> ModuleType:
    if name == _TENSORFLOWS_TRACER:
        return sys.modules.setdefault(name, _STAND_IN)
    return builtins.__import__(name, *arguments)


# Older releases import TensorFlow at every start and stop, and print an error if there is none.
# Native code imports through the builtins of the innermost frame, so this frame has its own.
_call_with_own_import = eval(
    "lambda function: function()", {"__builtins__": {"__import__": _import_all_but_tensorflow}}
)


def _without_tensorflow(function: Callable[[], Any]) -> Any:
    try:
        return _call_with_own_import(function)
    finally:
        if sys.modules.get(_TENSORFLOWS_TRACER) is _STAND_IN:
            del sys.modules[_TENSORFLOWS_TRACER]


class _Windows:
    """XLA allows one session at a time, and the program's own always wins."""

    def __init__(self, profiler: ModuleType, bindings: ModuleType) -> None:
        self._profiler = profiler
        self._bindings = bindings
        self._new_session = bindings.ProfilerSession
        self._session: Any = None
        self._collected: list[bytes] = []
        self._lock = threading.RLock()
        self._retired = False
        self._pid = os.getpid()

    def _obstacle(self) -> str | None:
        # A plug-in's profiler would start too, and take CUPTI from us.
        backends = sys.modules["jax._src.xla_bridge"]._backend_factories
        if "cuda" in backends or any(getattr(b, "c_api", None) for b in backends.values()):
            return "JAX has a plug-in for another device"
        state = self._profiler._profile_state
        theirs = getattr(state, "session", None) or getattr(state, "profile_session", None)
        if theirs or self._profiler._profiler_server:
            return "jax.profiler was running"
        return "the program uses pmap" if programs.has_unseen_dispatches() else None

    def open(self) -> bool:
        with self._lock, host.feature(LOSS):
            if self._retired:
                return False
            if obstacle := self._obstacle():
                host.warn(f"{obstacle}, so each CPU program shows as one kernel")
                return False
            options = self._bindings.ProfileOptions()
            options.python_tracer_level = 0
            options.host_tracer_level = 2
            options.enable_hlo_proto = False
            self._session = _without_tensorflow(functools.partial(self._new_session, options))
        return self._session is not None

    def close(self) -> bytes:
        """If a signal's handler raises in here, a second call finishes the job."""
        with self._lock:
            if self._session is not None and not self._collected:
                with host.feature(LOSS):
                    # Native code stores the result, as handlers run when a call returns to Python.
                    stopping = map(type(self._session).stop, [self._session])
                    _without_tensorflow(functools.partial(self._collected.extend, stopping))
                self._retired = self._retired or not self._collected
            xspace = b"".join(self._collected)
            self._session, self._collected = None, []
        return xspace

    def retire(self) -> None:
        self._retired = True
        if os.getpid() != self._pid:
            return  # XLA's threads, and whoever held the lock, did not survive the fork
        native.close_kernel_window()
        self.close()  # waits for a thread that is opening or closing one just now

    def make_way(self) -> None:
        self.retire()
        host.yield_gpu()
        if programs.runs_on_cpu_alone():
            host.warn(
                "the program started jax.profiler, so from then on each CPU program shows as one "
                "kernel"
            )


def watch(profiler: ModuleType, opens_windows: bool) -> None:
    # Older releases keep the bindings in xla_client.
    bindings = getattr(profiler, "_profiler", None) or profiler.xla_client.profiler
    windows = _Windows(profiler, bindings)
    make_way = host.guarded("gapscope could not make way for jax.profiler", windows.make_way)
    start_server = bindings.start_server

    class ProfilerSession(bindings.ProfilerSession):  # type: ignore[misc,name-defined]
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            make_way()
            super().__init__(*arguments, **keywords)

    def make_way_and_start_server(*arguments: Any, **keywords: Any) -> Any:
        make_way()
        return start_server(*arguments, **keywords)

    bindings.ProfilerSession = ProfilerSession
    bindings.start_server = make_way_and_start_server
    atexit.register(windows.retire)
    if opens_windows:
        peek = functools.partial(time.sleep, _PEEK_S)
        native.drive_kernel_windows_with(windows.open, windows.close, peek)
