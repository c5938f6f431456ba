// What the finders of one rank share. A finder proposes a candidate with a fix; it becomes a
// finding only if the what-if engine says that the fix would pay.
#pragma once

#include <optional>
#include <set>

#include "analyzers/findings/shared/rank_analysis.h"
#include "analyzers/what_if/what_if.h"
#include "frameworks/interface/framework.h"

namespace gapscope::analyzers {

using frameworks::Situation;

using LineKeys = std::set<LineKey>;
using OperationIndices = std::vector<OperationIndex>;

struct Candidate {
  FindingKind kind{};
  Category category{};
  /// Where the user should look. They are ranked by what the fix removes there; with none, all are.
  LineKeys line_keys;
  /// Other lines that run the same code, beside those of `explains`. The saving is held to the time
  /// of the lines that the finding names, and these are named where it needs them.
  LineKeys related_line_keys;
  std::string summary;
  std::vector<std::string> evidence;
  /// Where empty, that of the kind serves.
  std::string advice;
  /// Where unset, that of the kind serves. It is empty if only a person can make the change.
  std::optional<std::string_view> remedy;
  /// What must hold for the advice to be safe, as far as this program calls for it to be said.
  std::string conditions;
  Fix fix;
  /// The operations that it explains, which no later finder may blame again.
  OperationIndices explains;
  /// The line that can change it, where that is another than the one that spends the time.
  LineKey fix_at;
  /// The largest share that it can save, where the trace times the code exactly.
  double most_saving = 1;
  /// It slows code of any kind, so later findings are priced on what its fix leaves.
  bool comes_first = false;
};

class FindingContext : public RankAnalysis {
 public:
  explicit FindingContext(const RankAnalysis& analysis);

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
  [[nodiscard]] LineKeys line_keys_of(const OperationIndices& selected) const;
  /// The events of the rank's threads that start within `what_if.range()`.
  [[nodiscard]] std::vector<EventIndex> host_events(
      const std::function<bool(const Label&)>& wanted) const;

  /// The unexplained operations that `wanted` accepts.
  [[nodiscard]] OperationIndices select(const std::function<bool(const Operation&)>& wanted) const;

  /// Removes a share of the host's time for some categories at some lines.
  [[nodiscard]] Fix reducing_at(LineKeys line_keys, std::set<Category> categories,
                                Estimate share) const;

  /// The framework's advice for that situation; if it has none, `otherwise`.
  [[nodiscard]] std::string advice(FindingKind kind, Situation situation,
                                   std::string_view otherwise = "") const;

  [[nodiscard]] std::string_view remedy(FindingKind kind, Situation situation) const;

  /// That for the library under whose functions those lines run; empty for the usual one.
  [[nodiscard]] std::string advice_at(FindingKind kind, const LineKeys& line_keys) const;

  // For summaries and evidence.
  [[nodiscard]] std::string time_per_step(int64_t ns_in_range) const;
  /// The same for a time in the sampled steps.
  [[nodiscard]] std::string sampled_time_per_step(double ns) const;
  [[nodiscard]] std::string count_per_step(size_t sampled_operations) const;
  /// "aten::mul (100), aten::sub (50)", by their count in a step.
  [[nodiscard]] std::string commonest(const OperationIndices& selected) const;
  [[nodiscard]] std::string name_of(const Operation& op) const { return shown_name(trace, op); }

  const Trace& trace;
  const std::vector<Operation>& ops;
  const WhatIf what_if;
  /// The one that computes, whose prices hold.
  const frameworks::Framework& framework;
  /// The same, or the unknown one if the program could not follow its advice.
  const frameworks::Framework& framework_for_advice;
  std::map<LineKey, TimeBy<Activity>> time_at;
  /// Where a service waits for requests. What runs there is the server, and not the user's code.
  LineKeys serving_lines;
  std::vector<bool> explained;
  /// Copies that a finding has explained.
  std::set<WorkIndex> explained_copies;
  Findings findings;
  std::vector<Fix> fixes;

 private:
  [[nodiscard]] Estimate saving_by(const Fix& fix) const;
  [[nodiscard]] std::map<LineKey, double> removed_ns(const Fix& fix) const;
  /// The candidate's lines, the one with most to gain first, and its keys that are operators.
  [[nodiscard]] std::vector<LineKey> line_keys_to_name(const Candidate& candidate,
                                                       double saving) const;
  /// The share of the time that the code there takes, on the host and on the device.
  [[nodiscard]] double share_taken(const LineKey& line_key) const;

  std::map<LineKey, int64_t> taken_ns_;
  LineKeys named_;
  std::vector<Fix> first_fixes_;
  std::map<LineKey, FrameId> frames_;
  int64_t unprofiled_ns_ = 0;
};

}  // namespace gapscope::analyzers
