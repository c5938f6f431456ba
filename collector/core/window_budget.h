#pragma once

#include <algorithm>
#include <cstdint>

namespace gapscope::collector {

/// What all probes together have cost over some time.
struct Costs {
  /// Samples and idle hooks, which cannot be cut.
  int64_t fixed_ns = 0;
  /// What is recorded between windows too: ranges, heavy dispatches, and XLA's kernels.
  int64_t background_ns = 0;
  /// Operators inside a window.
  int64_t window_ns = 0;
};

/// Decides when operators are recorded, so that all recording costs `share` of the wall time.
///
/// Credit accrues with time and is spent by recording. The window closes when none is left and
/// opens again when a full allowance is saved up. The allowance starts small, so that a short run
/// is not slowed by credit from its imports, and doubles, so that long steps fit whole. Background
/// work runs up a debt, which is paid off first; while that is high, what can wait does.
///
/// With a share of 2%, and operators that cost 22% of the time while they are recorded:
///
///   credit, ms   5 -> 0   0 ------> 10   10 -> 0   0 ------------> 20
///   window       open     closed         open      closed
///   lasts, ms    25       500            50        1000
class WindowBudget {
 public:
  static constexpr double kFirstAllowanceNs = 5e6;
  static constexpr double kLargestAllowanceNs = 160e6;
  static constexpr double kAskedAllowanceNs = 40e6;
  static constexpr double kHighDebtNs = 8e6;

  explicit WindowBudget(double share) : share_(share) {}

  /// Returns whether the window is open after `elapsed_ns` more.
  bool advance(int64_t elapsed_ns, const Costs& costs) {
    // Neither samples nor background work may starve the windows altogether.
    double earned_ns = share_ * static_cast<double>(elapsed_ns);
    earned_ns -= std::min(static_cast<double>(costs.fixed_ns), 0.75 * earned_ns);
    debt_ns_ = std::min(debt_ns_ + static_cast<double>(costs.background_ns), kLargestAllowanceNs);
    const double paid_ns = std::min(debt_ns_, earned_ns * 2 / 3);
    debt_ns_ -= paid_ns;
    is_in_debt_ = debt_ns_ > (is_in_debt_ ? kHighDebtNs / 2 : kHighDebtNs);

    credit_ns_ += earned_ns - paid_ns - static_cast<double>(costs.window_ns);
    if (credit_ns_ >= allowance_ns_) {
      // What the windows have no use for goes to the debt.
      debt_ns_ = std::max(0.0, debt_ns_ - (credit_ns_ - allowance_ns_));
      credit_ns_ = allowance_ns_;
      open_ = true;
    } else if (open_ && credit_ns_ <= 0) {
      allowance_ns_ = std::min(2 * allowance_ns_, kLargestAllowanceNs);
      open_ = false;
    }
    return open_;
  }

  /// After a pause, whose next stretch needs a window of its own to have steps.
  void spend_soon() { allowance_ns_ = std::max(kFirstAllowanceNs, credit_ns_); }

  /// Start-up may use the first window up, and a short run ends before it has earned another. So it
  /// is given one at its first step, and one past the warm-up; or with no steps marked, one soon.
  void serve_short_run(int64_t now_ns, int64_t step_marks) {
    if (!open_ && first_closed_ns_ == 0) first_closed_ns_ = now_ns;
    const bool is_soon =
        step_marks == 0 && first_closed_ns_ != 0 && now_ns - first_closed_ns_ >= kSoonNs;
    const int stage = step_marks > kWarmUpMarks ? 3 : step_marks > 0 ? 2 : is_soon ? 1 : 0;
    if (stage <= served_stage_) return;
    served_stage_ = stage;
    grant(kFirstAllowanceNs);
  }

  /// Opens a window that has not been saved up for.
  void grant(double credit_ns) {
    credit_ns_ = std::max(credit_ns_, credit_ns);
    open_ = true;
  }

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] bool is_in_debt() const { return is_in_debt_; }

 private:
  static constexpr int64_t kSoonNs = 100'000'000;
  static constexpr int64_t kWarmUpMarks = 11;

  double share_;
  double allowance_ns_ = kFirstAllowanceNs;
  double credit_ns_ = kFirstAllowanceNs;
  double debt_ns_ = 0;
  int64_t first_closed_ns_ = 0;
  int served_stage_ = 0;
  bool open_ = true;
  bool is_in_debt_ = false;
};

}  // namespace gapscope::collector
