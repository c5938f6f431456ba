// What the Python package calls: marks, pauses, and recordings that the program starts itself.

#include "collector/core/events.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/python/probe.h"
#include "trace/model/marks.h"
#include "trace/spool/collector_api.h"

namespace gapscope::collector {
namespace {

bool is_attached() { return is_recording() && settings().attach; }

/// To the program, `attach` is no recording: its own must work as if that were not there.
bool wants_marks() { return (is_recording() && !is_attached()) || is_standing_by(); }

void begin_range(const char* name, size_t name_bytes, uint64_t token) {
  if (is_standing_by()) python::start_probes();  // a mark is as good a sign as a framework
  begin_event(EventKind::range, {name, name_bytes}, token);
}

void mark_step() {
  constexpr uint64_t kToken = 2;
  begin_range(kStepMarkName.data(), kStepMarkName.size(), kToken);
  end_event(kToken);
  if (Thread* thread = this_thread()) thread->step_marks.add(1);
}

const char* start(const char* output, bool full) {
  static auto* problem = new std::string();
  if (is_attached()) end_recording();
  Settings settings = settings_for_output(output);
  settings.full = settings.full || full;
  python::watch_imports();
  *problem = start_recording(std::move(settings));
  if (!problem->empty()) return problem->c_str();
  python::start_probes();
  return nullptr;
}

void pause_or_resume(bool paused, bool is_block) {
  if (is_standing_by()) python::start_probes();
  set_paused(paused, is_block);
}

}  // namespace
}  // namespace gapscope::collector

extern "C" [[gnu::visibility("default")]] const gapscope::CollectorApi gapscope_collector_api = {
    gapscope::collector::wants_marks,    gapscope::collector::begin_range,
    gapscope::collector::end_event,      gapscope::collector::mark_step,
    gapscope::collector::start,          gapscope::collector::end_recording,
    gapscope::collector::pause_or_resume};
