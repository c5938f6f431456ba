"""Puts the TensorFlow probe's hooks in place. All that they rely on is private to TensorFlow, so
each is a feature that fails alone."""

import sys
from types import ModuleType
from typing import Any

import _gapscope_host as host
import _gapscope_tensorflow_native as native
import _gapscope_tensorflow_traces as traces

_NO_SHAPES = "TensorFlow's operators have no shapes"
_NO_BATCHES = "the batches of Keras's fit were not seen, so its epochs may be taken for steps"
_NO_CALLBACK_LINES = "waits in Python that TensorFlow calls, as a tf.data generator, have no lines"


def _watch_operators(runtime: ModuleType) -> None:
    hooks = {
        "TFE_Py_FastPathExecute": native.hooked_fast_path(runtime.TFE_Py_FastPathExecute),
        "TFE_Py_Execute": native.hooked_execute(runtime.TFE_Py_Execute),
    }
    vars(runtime).update(hooks)


def _describe_tensors(variables: ModuleType) -> None:
    def on_new_executor(_start_ns: int, enable_async: bool, *_: object, **__: object) -> None:
        if enable_async:
            native.stop_describing()
            host.warn(f"{_NO_SHAPES} once it runs them asynchronously")

    executor = sys.modules["tensorflow.python.eager.executor"]
    host.observe(executor, "new_executor", _NO_SHAPES, on_new_executor)
    names = sys.modules["tensorflow.python.framework.dtypes"]._TYPE_TO_STRING
    native.describe_tensors(
        sys.modules["tensorflow.python.framework.ops"].EagerTensor,
        variables.BaseResourceVariable,
        tuple(names.get(number, "") for number in range(max(names) + 1)),
    )


def _watch_callbacks(script_ops: ModuleType) -> None:
    """Observing the lookup is enough: it tells the sampler where that thread's frames are."""
    host.observe(script_ops._py_funcs, "get", _NO_CALLBACK_LINES, lambda *_: None)


def _watch_fit(callbacks: ModuleType) -> None:
    """`fit` has no loop of the user's to mark, and its epochs would pass for the period."""

    def on_batch_end(start_ns: int, *_: object, **__: object) -> None:
        host.record("range", "Keras batch", start_ns, start_ns, role="optimizer_step")

    host.observe(callbacks.CallbackList, "on_train_batch_end", _NO_BATCHES, on_batch_end)


def _make_way_for(profiler: ModuleType) -> None:
    """XLA looks CUPTI's functions up by hand, so the collector would not see it coming."""
    bindings = profiler._pywrap_profiler
    start_server = bindings.start_server

    class ProfilerSession(bindings.ProfilerSession):  # type: ignore[misc,name-defined]
        def start(self, *arguments: Any, **keywords: Any) -> Any:
            if not any(
                isinstance(a, dict) and a.get("device_tracer_level") == 0 for a in arguments
            ):
                host.yield_gpu()
            return super().start(*arguments, **keywords)

    def make_way_and_start_server(*arguments: Any, **keywords: Any) -> Any:
        host.yield_gpu()
        return start_server(*arguments, **keywords)

    bindings.ProfilerSession = ProfilerSession
    bindings.start_server = make_way_and_start_server


host.after_import(
    "tensorflow.python.profiler.profiler_v2",
    "gapscope could not make way for tf.profiler",
    _make_way_for,
)
host.after_import("keras.src.callbacks.callback_list", _NO_BATCHES, _watch_fit)
host.after_import("tensorflow.python.ops.script_ops", _NO_CALLBACK_LINES, _watch_callbacks)
host.after_import(
    "tensorflow.python.pywrap_tensorflow",
    "TensorFlow's threads were not sampled, so all of a tf.function counts as overhead",
    lambda _module: native.sample_thread_pools(),
)
host.after_import(
    "tensorflow.python.pywrap_tfe", "TensorFlow's operators were not recorded", _watch_operators
)
host.after_import("tensorflow.python.ops.resource_variable_ops", _NO_SHAPES, _describe_tensors)
host.after_import(
    "tensorflow.python.eager.polymorphic_function.tracing_compilation", traces.LOSS, traces.watch
)
