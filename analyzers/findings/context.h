// What the finders of one rank share. A finder proposes a candidate with a fix; it becomes a
// finding only if the what-if engine says that the fix would pay.
#pragma once

#include <set>

#include "analyzers/findings/findings.h"
#include "analyzers/what_if/what_if.h"
#include "trace/model/framework.h"

namespace gapscope::analyzers {

using LineKeys = std::set<LineKey>;
using Selection = std::vector<OperationIndex>;

struct Candidate {
  FindingKind kind{};
  Category category{};
  /// Where the user should look. They are ranked by what the fix removes there; with none, all are.
  LineKeys line_keys;
  /// Other lines that run the same code, beside those of `claims`. The saving is held to the time
  /// of the lines that the finding names, and these are named where it needs them.
  LineKeys further_line_keys;
  std::string summary;
  std::vector<std::string> evidence;
  /// Where empty, that of the kind serves.
  std::string advice;
  /// What must hold for the advice to be safe, as far as this program calls for it to be said.
  std::string conditions;
  Fix fix;
  /// The operations that it explains, which no later finder may blame again.
  Selection claims;
};

class FindingContext : public Evidence {
 public:
  explicit FindingContext(const Evidence& evidence);

  /// Returns whether the candidate became a finding.
  bool propose(Candidate candidate);

  [[nodiscard]] Estimate saved_ns(const Fix& fix) const;
  [[nodiscard]] Estimate saved_by_all_fixes_ns() const;
  [[nodiscard]] static bool is_worth_advice(const Estimate& saving);
  /// Whether so much of `what_if.range()` could make a finding, were it all to go.
  [[nodiscard]] bool could_matter(int64_t ns) const;

  [[nodiscard]] LineKey line_key(const Cause& cause) const { return line_key_of(trace, cause); }
  [[nodiscard]] LineKey line_key(EventIndex event) const {
    return line_key_of(trace, rank.timeline.call_site(event));
  }
  [[nodiscard]] LineKey line_key(const SourceLocation& place) const;
  [[nodiscard]] SourceLocation place(const LineKey& line_key) const;

  /// The host's time within `what_if.range()`, on the critical path or not.
  [[nodiscard]] TimeBy<Activity> host_time(const LineKeys& line_keys) const;
  [[nodiscard]] Ledger host_ledger(const LineKeys& line_keys) const;
  [[nodiscard]] LineKeys line_keys_with(Activity activity) const;
  [[nodiscard]] LineKeys line_keys_of(const Selection& selection) const;
  /// The events of the rank's threads that start within `what_if.range()`.
  [[nodiscard]] std::vector<EventIndex> host_events(
      const std::function<bool(const Label&)>& wanted) const;

  /// The unclaimed operations that `wanted` accepts.
  [[nodiscard]] Selection select(const std::function<bool(const Operation&)>& wanted) const;

  /// Removes a share of the host's time for some categories at some lines.
  [[nodiscard]] Fix cut_at(LineKeys line_keys, std::set<Category> categories, Estimate share) const;

  // For summaries and evidence.
  [[nodiscard]] std::string a_step(int64_t ns_in_range) const;
  [[nodiscard]] std::string count_a_step(size_t sampled_operations) const;
  /// "aten::mul (100), aten::sub (50)", by their count in a step.
  [[nodiscard]] std::string commonest(const Selection& selection) const;
  [[nodiscard]] std::string name_of(const Operation& op) const;

  const Trace& trace;
  const std::vector<Operation>& ops;
  const WhatIf what_if;
  const Framework framework;
  /// Whose terms advice uses. A C++ program on libtorch cannot follow advice in Python.
  const Framework advised;
  std::map<LineKey, TimeBy<Activity>> time_at;
  std::vector<bool> claimed;
  /// Copies that a finding has explained.
  std::set<WorkIndex> claimed_copies;
  Findings findings;
  std::vector<Fix> fixes;

 private:
  [[nodiscard]] std::map<LineKey, double> removed_ns(const Fix& fix) const;
  /// The candidate's lines, the one with most to gain first, and its keys that are operators.
  [[nodiscard]] std::vector<LineKey> line_keys_to_name(const Candidate& candidate,
                                                       double saving) const;
  /// The share of the time that the code there takes, on the host and on the device.
  [[nodiscard]] double share_taken(const LineKey& line_key) const;

  std::map<LineKey, int64_t> taken_ns_;
  LineKeys named_;
  std::map<LineKey, FrameId> frames_;
  int64_t unprofiled_ns_ = 0;
};

}  // namespace gapscope::analyzers
