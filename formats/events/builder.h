// What importers share to turn another profiler's events into the model's.
//
// All rows enter through `TraceBuilder`. The files beside it read the names and arguments that
// PyTorch, XLA, NVTX and Python tracers write, whichever file format carries them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Builds a JSON object for `Detail::attributes`, leaving out what the source does not give.
class Attributes {
 public:
  Attributes& text(std::string_view key, std::string_view value);
  /// Leaves out 0.
  Attributes& count(std::string_view key, int64_t value);
  /// `value` is a list such as "[8,1,1]"; anything but a list of whole numbers is left out.
  Attributes& numbers(std::string_view key, std::string_view value);
  [[nodiscard]] std::string json() const { return members_.empty() ? "" : members_ + "}"; }

 private:
  void start_member(std::string_view key);

  std::string members_;
};

/// A trace under construction. What enters through it keeps the model's promises (valid UTF-8,
/// times in range), and each repair is counted in the warnings.
class TraceBuilder {
 public:
  Trace trace;

  StringId string(std::string_view bytes);
  std::string text(std::string_view bytes) { return std::string(trace.strings[string(bytes)]); }
  LabelId label(EventKind kind, std::string_view name);
  LabelId label(EventKind kind, Role role, std::string_view name) {
    return trace.labels.intern({kind, role, string(name)});
  }

  /// The size of a copy, or kUnknown for one that is missing or impossible.
  static int64_t bytes(std::optional<int64_t> recorded);
  /// A runtime's correlation id as the model's, in which 0 means none.
  static int64_t correlation(std::optional<int64_t> recorded);
  /// The correlation of an operator with this autograd sequence number.
  static int64_t sequence(std::optional<int64_t> recorded);

  /// False if the event was left out.
  bool add(Event event);
  void drop(const std::string& warning, int64_t count = 1);
  void mark_cut_short();

  /// Call before anything is derived from the events' times.
  void drop_zero_timestamps();

 private:
  /// Strings that needed no repair, so that each is checked once. The pool owns the text.
  tsl::robin_map<std::string_view, StringId> checked_;
  FlatMap<Label, LabelId> labels_;
};

}  // namespace gapscope::formats
