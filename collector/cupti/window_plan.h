// Decides when the GPU is recorded, for a program that is to be disturbed only briefly.
//
//   | warm-up | first steady steps | window | steps with their true times ...
//   ^ CUPTI starts here,           ^ or     ^ and is stopped, if it slows the program
#pragma once

#include <algorithm>
#include <cstdint>

namespace gapscope::collector::cupti {

/// What the program has done so far.
struct ProgramState {
  int64_t time_ns = 0;
  int64_t operators = 0;
  int64_t step_marks = 0;
  /// For how long it has been working at one speed.
  int64_t steady_ns = 0;
};

/// What the GPUs did over some time. Their work arrives in no order.
class DeviceLoad {
 public:
  void add(uint64_t start_ns, uint64_t end_ns) {
    if (start_ns == 0 || end_ns < start_ns) return;
    first_ns_ = std::min(first_ns_, start_ns);
    last_ns_ = std::max(last_ns_, end_ns);
    work_ns_ += end_ns - start_ns;
    ++count_;
  }
  [[nodiscard]] bool has_work() const { return count_ > 0; }

  [[nodiscard]] bool is_slowed_by_recording() const {
    // The host is ahead of a busy GPU, so what CUPTI adds to a launch delays nothing.
    constexpr double kBusyShare = 0.95;
    // On an H100 it adds 5 to 15 us to each, which is then under a twentieth or so.
    constexpr uint64_t kRareLaunchNs = 125'000;
    const uint64_t span_ns = has_work() ? last_ns_ - first_ns_ : 0;
    return static_cast<double>(work_ns_) < kBusyShare * static_cast<double>(span_ns) &&
           span_ns < count_ * kRareLaunchNs;
  }

 private:
  uint64_t first_ns_ = UINT64_MAX;
  uint64_t last_ns_ = 0;
  uint64_t work_ns_ = 0;
  uint64_t count_ = 0;
};

class WindowPlan {
 public:
  /// Without marks, a steady stretch of the start-up can be taken for the steps.
  explicit WindowPlan(bool needs_marks = false) : needs_marks_(needs_marks) {}

  /// Whether enough steps have had their true times. Once true, it stays so.
  bool is_due(const ProgramState& now) {
    if (since_.time_ns == 0) since_ = worked_ = now;
    if (now.operators + now.step_marks != worked_.operators + worked_.step_marks) {
      worked_ = now;
      ++times_at_work_;
    }
    // Two long imports, each with a few operators, are steady too.
    const bool is_steady = now.steady_ns >= kSteadyNs && times_at_work_ >= kLeastTimesAtWork;
    is_due_ = is_due_ || (is_steady && !needs_marks_) ||
              (is_warm_ && has_passed(now, kMarksBefore, kLeastNs));
    if (!is_warm_ && !is_due_ &&
        (has_passed(now, kWarmUpMarks, 0) || has_passed(now, kMarksBefore, kLongWarmUpNs))) {
      is_warm_ = true;
      since_ = now;
    }
    return is_due_;
  }

  /// Whether to start CUPTI now. A program that runs nothing that is counted, as when it only
  /// replays a graph, would never be due, and so is recorded until it is.
  bool begins(const ProgramState& now) {
    if (is_due(now)) return true;
    const bool has_worked = worked_.operators + worked_.step_marks > 0;
    return now.time_ns - worked_.time_ns >= (has_worked ? kLongestSilenceNs : kSteadyNs);
  }

  /// CUPTI has delivered its first work, and so is past its own start-up.
  void note_first_work(const ProgramState& now) { since_ = now; }

  /// Whether the window holds enough steps since then.
  [[nodiscard]] bool has_enough(const ProgramState& now) const {
    const bool marks = now.step_marks > since_.step_marks;
    return marks ? has_passed(now, kMarksInside, kLeastNs) || has_passed(now, 0, kLongestNs)
                 : has_passed(now, 0, is_warm_ ? kLongestNs : kSteadyNs);
  }

 private:
  static constexpr int64_t kWarmUpMarks = 12;
  static constexpr int64_t kMarksBefore = 4;
  static constexpr int64_t kMarksInside = 8;
  static constexpr int64_t kLeastTimesAtWork = 8;
  static constexpr int64_t kLeastNs = 1'000'000'000;
  static constexpr int64_t kSteadyNs = 2'000'000'000;
  static constexpr int64_t kLongestSilenceNs = 10'000'000'000;
  static constexpr int64_t kLongWarmUpNs = 10'000'000'000;
  static constexpr int64_t kLongestNs = 60'000'000'000;

  [[nodiscard]] bool has_passed(const ProgramState& now, int64_t marks, int64_t ns) const {
    return now.step_marks - since_.step_marks >= marks && now.time_ns - since_.time_ns >= ns;
  }

  bool needs_marks_;
  int64_t times_at_work_ = 0;
  ProgramState since_;
  ProgramState worked_;
  bool is_warm_ = false;
  bool is_due_ = false;
};

}  // namespace gapscope::collector::cupti
