// Taking an output for a new run.
#pragma once

#include "recorder/spool/folder.h"
#include "recorder/spool/limits.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {

/// Throws unless `output` can be recorded to: see `check_trace_output`, and no other run has it.
void check_recording_output(const std::filesystem::path& output);

/// Puts at `output` an empty trace that is to be recorded from `folder`, and returns the claim on
/// it. Throws as `check_recording_output` does; of two runs that begin together, one does.
FileDescriptor begin_trace(const std::filesystem::path& output, const SpoolFolder& folder,
                           const Limits& limits = {});

/// Undoes `begin_trace`, for a program that could not be started.
void abandon_trace(const std::filesystem::path& output, const SpoolFolder& folder);

/// What the run's trace says so far. One that was deleted while no recorder had it open is begun
/// again.
Trace describe_trace_of_run(const std::filesystem::path& output, const SpoolFolder& folder);

}  // namespace gapscope::recorder
