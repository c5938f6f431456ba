// Watches XLA's CPU executor from the calling side: what it was given, and whether the results of
// the latest run are ready yet. The recorder makes a device's timeline of that.
#pragma once

#include "collector/jax/functions.h"
#include "collector/jax/leaves.h"
#include "trace/spool/xla_records.h"

namespace gapscope::collector::jax::executor {

/// Whether JAX computes on the CPU alone. With another device, its own probe records the work.
inline bool is_watched = false;

/// Whether a run may be unfinished, and whether a heavy one may be.
[[nodiscard]] bool is_busy();
[[nodiscard]] bool is_busy_for_long();

/// How many kernels may still be waiting to run.
[[nodiscard]] int64_t queued_kernels();

/// Records a call whose `results` are arrays with values, if it left work to the executor or
/// `even_if_finished`. An upload has a `function` with no name.
void add_run(spool::XlaRunRecord run, const Function& function, const Leaves& results,
             bool even_if_finished);

/// Looks whether the latest run has finished.
void poll();

/// The same, when a wait for an array that was not ready has just ended.
void poll_after_blocking(int64_t time_ns);

/// Its record ends with the program's number, which counts from 1.
void add_program(std::string_view name, int64_t estimated_ns, std::string_view hlo);
[[nodiscard]] uint64_t programs_so_far();

void add_window_edge(int64_t time_ns, bool opens, std::string_view xspace);

}  // namespace gapscope::collector::jax::executor
