#pragma once

#include "analyzers/segments/thinned_summary.h"

namespace gapscope::recorder {

/// Holds the rows that a full trace has no room for, until they have been summarised.
class Thinner {
 public:
  /// Goes on from the summary that `trace` has, if any.
  Thinner(const Trace& trace, int64_t since_ns);

  [[nodiscard]] int64_t since_ns() const { return since_ns_; }
  [[nodiscard]] int64_t summarised_until_ns() const { return summarizer_.summary().until_ns; }

  /// Takes the rows from `since_ns` on out of `trace`, or for events, out of `stays`. The first of
  /// them has `first_position` among all that were decoded.
  void take(Trace& trace, int64_t first_position, std::vector<bool>& stays);

  /// Brings the summary in the metadata up to date, if that is due. `trace` has no rows just then,
  /// and all that was written before `read_until_ns` has been taken.
  void summarise(Trace& trace, std::span<const Interval> pauses, int64_t read_until_ns,
                 bool is_last_call);

  void store_summary(Trace& trace) const;

 private:
  [[nodiscard]] size_t held_rows() const { return held_.events.size() + held_.samples.size(); }
  void let_go(const Trace& trace, int64_t before_ns);

  int64_t since_ns_;
  analyzers::Summarizer summarizer_;
  /// Only rows. Its edges count positions among all decoded events.
  Trace held_;
  std::vector<int64_t> positions_;  // of the held events
  std::map<ProcessId, int64_t> last_stored_calls_;
  size_t rows_due_;
  int64_t wait_ns_;
};

}  // namespace gapscope::recorder
