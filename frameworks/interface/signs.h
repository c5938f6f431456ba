// How a framework shows in a trace.
#pragma once

#include <initializer_list>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::frameworks {

/// How surely a sign shows that the framework is the one that computes, and not one that only
/// loads its data or runs underneath it.
enum class Confidence { none, slight, fair, good, strong, certain };

struct Signs {
  /// What its frames show.
  Confidence by_frames{};
  /// What the names of its events show, unless another framework has more of them.
  Confidence by_names{};
  size_t names = 0;
};

size_t count_names(const Trace& trace, std::initializer_list<std::string_view> prefixes);

/// Whether `wanted(owner, file)` holds for any frame.
template <typename Predicate>
bool has_frame(const Trace& trace, Predicate wanted) {
  for (size_t id = 1; id < trace.frames.id_limit(); ++id) {
    const Frame& frame = trace.frames[static_cast<FrameId>(id)];
    if (wanted(frame.owner, trace.strings[frame.file])) return true;
  }
  return false;
}

/// Whether a framework's own Python from that folder was seen to run.
bool has_frame_in(const Trace& trace, std::string_view folder);

}  // namespace gapscope::frameworks
