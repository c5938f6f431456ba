#include "formats/require_events.h"

#include <fmt/format.h>

#include "base/error.h"

namespace gapscope::formats {

Trace require_events(Trace trace, const std::filesystem::path& path) {
  if (!trace.events.empty() || trace.capture.source == "gapscope") return trace;
  if (!trace.capture.complete) {
    throw InputError(fmt::format(
        "{} is cut short before its first whole event; copy or record it again", path.string()));
  }
  throw InputError(fmt::format(
      "{} holds no timed events; check that the profiler was on while the program worked",
      path.string()));
}

}  // namespace gapscope::formats
