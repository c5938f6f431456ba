// The closed vocabularies of the event model. Trace files hold the names, never the numbers, so
// values may be added anywhere but not renamed. A name from a later release reads as the first one.
#pragma once

#include "base/vocabulary.h"

namespace gapscope::inline trace {

/// `call` is a Python function call, as other profilers trace them. A `scope` says where in the
/// program a thread is, as in a module or a request, and is no work of its own. Neither is in the
/// `events` view.
GAPSCOPE_VOCABULARY(EventKind, range, op, api, kernel, copy, memset, compile, gc, call, scope);

constexpr bool runs_on_device(EventKind kind) {
  return kind == EventKind::kernel || kind == EventKind::copy || kind == EventKind::memset;
}

/// What an event means, whichever framework named it.
GAPSCOPE_VOCABULARY(Role, none,
                    // Host events. `step_mark` and `profiler_step` span exactly one step.
                    step_mark, profiler_step, optimizer_step, data_loading, backward, conversion,
                    framework, profiler, wait, compiled_call,
                    // Scopes. A pass is an outermost call of a module; an inference pass has
                    // gradients off or its module in evaluation mode. A training call is one of
                    // compiled code with a backward pass in it.
                    module, training_pass, inference_pass, training_call, request, task, pool_job,
                    // Host events and kernels.
                    communication,
                    // Calls into a device's runtime.
                    launch, graph_launch, copy_call, synchronize, stream_wait, event_record,
                    allocation,
                    // Kernel classes.
                    matmul, convolution, attention, elementwise, reduction, normalization, softmax,
                    pooling, indexing, sort, random, optimizer, layout, fused);

/// Whose code a frame is. `library` is any installed package that is not a framework.
GAPSCOPE_VOCABULARY(Owner, native, user, framework, library, standard_library, profiler);

/// What a thread or device was doing: the level below the ledger's categories.
GAPSCOPE_VOCABULARY(Activity, unknown, kernel, kernel_gap, intermediates, copy, conversion,
                    communication, framework_python, bindings, dispatcher, operator_setup, autograd,
                    allocator, launch, framework_unsplit, compile, user_python, user_native,
                    data_loading, importing, gc, sleep, lock, io, blocked, profiler, device_gap);

GAPSCOPE_VOCABULARY(CopyDirection, unknown, HtoD, DtoH, DtoD, HtoH, PtoP);
GAPSCOPE_VOCABULARY(HostMemory, unknown, pageable, pinned);
GAPSCOPE_VOCABULARY(TrackKind, thread, stream);

/// `worker` serves another process, as a loader worker or a compiler does, and is never a rank.
GAPSCOPE_VOCABULARY(ProcessRole, program, worker);

/// `killed` left no sign of an orderly exit; `replaced` called exec.
GAPSCOPE_VOCABULARY(ProcessEnd, unknown, running, exited, killed, replaced);

/// What a synchronization names: the host waits for a whole `device`, a `stream` or an `event`,
/// or (`stream_wait`) one stream waits for an event on another.
GAPSCOPE_VOCABULARY(SyncKind, device, stream, event, stream_wait);

}  // namespace gapscope::inline trace
