#include "analyzers/memory/memory.h"

#include <algorithm>

#include "analyzers/memory/growth.h"
#include "analyzers/memory/memory_findings.h"
#include "analyzers/memory/out_of_memory.h"
#include "base/numbers.h"
#include "trace/model/hardware.h"
#include "trace/spool/host.h"

namespace gapscope::analyzers {
namespace {

/// Heaps and caches creep by less before they settle.
constexpr int64_t kLeastOutsideGrowthBytes = 32 << 20;
constexpr int64_t kLeastGraphGrowthBytes = 1 << 20;
/// The part of the spare memory that a larger batch may count on.
constexpr double kUsableSpare = 0.8;

int64_t or_unknown(int64_t bytes) { return bytes > 0 ? bytes : kUnknown; }

std::vector<MemoryPoint> points_of(const MemoryLog& log) {
  std::vector<MemoryPoint> points;
  for (const MemoryReading& r : log.readings) {
    const int64_t with_workers = r.workers_bytes > 0 ? r.most_bytes + r.workers_bytes : 0;
    points.push_back({r.start_ns, r.end_ns, r.least_bytes, r.most_bytes,
                      log.device == kWholeProcess ? with_workers : r.reserved_bytes});
  }
  return points;
}

int64_t time_to_fill(int64_t spare_bytes, int64_t bytes_per_s) {
  if (spare_bytes < 0 || bytes_per_s <= 0) return kUnknown;
  constexpr double kLongestS = 1e8;
  return scaled(kSecondNs, std::min(ratio(spare_bytes, bytes_per_s), kLongestS));
}

/// Activations grow with the batch, as do the gradients of two of them in the backward pass. So
/// does the batch itself, which cannot be told from the other tensors.
std::optional<double> batch_factor_of(const MemoryLog& log, const DeviceMemory& device,
                                      int64_t spare_bytes) {
  int64_t at_peak = 0;
  for (const auto& [use, bytes] : device.by_use)
    at_peak += is_activation(use) || use == MemoryUse::temporaries ? bytes : 0;
  int64_t batch_bytes =
      std::max(at_peak, log.most_activation_bytes) + 2 * log.largest_activation_bytes;
  if (spare_bytes < 0 || !log.is_exact || !device.growth.empty() || batch_bytes < (1 << 20))
    return {};
  if (device.by_use.contains(MemoryUse::other)) batch_bytes += device.by_use.at(MemoryUse::other);
  return 1 + kUsableSpare * ratio(spare_bytes, batch_bytes);
}

class ProcessJudge {
 public:
  ProcessJudge(const Trace& trace, const Report& report, ProcessId id, const RankSummary& rank)
      : trace_(trace), report_(report), id_(id), rank_(rank), judged_{&trace.processes[id]} {}

  JudgedProcess judge() && {
    judged_.ranks_at_once =
        std::max<int64_t>(1, std::ranges::count_if(report_.ranks, [&](const RankSummary& other) {
                            return !other.steady.within(rank_.steady).empty();
                          }));
    for (const MemoryLog& log : trace_.memory) {
      if (log.process == id_ && log.device == kWholeProcess) judged_.whole = &log;
    }
    for (const MemoryLog& log : trace_.memory) {
      if (log.process == id_ && log.device != kWholeProcess && (log.peak_bytes > 0 || log.failure))
        judged_.tensors.push_back({&log, judge_tensors(log)});
    }
    std::ranges::stable_sort(judged_.tensors, std::greater(),
                             [](const JudgedTensors& each) { return each.log->peak_bytes; });
    if (judged_.whole != nullptr) judge_whole(*judged_.whole);
    return std::move(judged_);
  }

 private:
  [[nodiscard]] SteadyReadings steady_in(const MemoryLog& log) const {
    return {log, rank_, report_.capture.paused_ns > 0};
  }

  [[nodiscard]] int64_t spare_ram_bytes() const {
    const MemoryLog* whole = judged_.whole;
    return whole != nullptr && whole->limit_bytes > 0 ? whole->spare_bytes / judged_.ranks_at_once
                                                      : kUnknown;
  }

  [[nodiscard]] int64_t limit_of_device(const MemoryLog& log) const {
    if (log.limit_bytes > 0 || log.device == kCpuDevice) return or_unknown(log.limit_bytes);
    const int64_t number = spool::integer_or(log.device.substr(log.device.find(':') + 1), kUnknown);
    return or_unknown(std::min(gpu_properties_of(trace_, number).memory_bytes, kMemoryLimitBytes));
  }

  DeviceMemory judge_tensors(const MemoryLog& log) {
    const SteadyReadings steady = steady_in(log);
    DeviceMemory device{.device = log.device,
                        .framework = log.framework,
                        .rank = judged_.process->rank,
                        .pid = judged_.process->pid,
                        .peak_bytes = log.peak_bytes,
                        .peak_ns = log.peak_ns,
                        .peak_is_exact = log.is_exact,
                        .reserved_bytes = or_unknown(log.peak_reserved_bytes),
                        .limit_bytes = limit_of_device(log),
                        .at_peak = shares_by_line(log, &MemoryOwner::peak_bytes, log.peak_bytes),
                        .by_use = uses_at_peak(log),
                        .growth = growth_of_tensors(log, steady),
                        .growth_is_known = steady.are_enough(),
                        .survived_failures = log.survived_failures,
                        .over_time = points_of(log)};
    for (const MemoryOwner& owner : log.owners) {
      if (owner.module.empty() || owner.peak_bytes == 0) continue;
      int64_t& sum = device.by_module[owner.module];
      sum = std::min(sum + owner.peak_bytes, log.peak_bytes);
    }
    const bool is_in_ram = log.device == kCpuDevice;
    const bool has_failed =
        log.failure || (is_in_ram && ran_out_of_ram(*judged_.process, judged_.whole));
    const OwnedBytes moment = has_failed ? &MemoryOwner::last_bytes : &MemoryOwner::peak_bytes;
    const int64_t total_bytes = sum_of(log, moment, [](const auto&) { return true; }).bytes;
    if (!device.growth.empty() &&
        (is_one_generation() || are_steps_of_one_pass(log, moment, total_bytes) ||
         may_replace_unseen(log, steady))) {
      device.growth.clear();
      device.growth_is_known = false;
    }
    // One that ran out may not have got that far.
    const bool never_ran_backward = !has_failed && !has_backward();
    device.findings =
        findings_on_tensors({log, moment, total_bytes, device.growth, never_ran_backward});
    if (is_in_ram) tensors_rise_bytes_ += steady.rise_of(&MemoryReading::least_bytes);
    // Then what the process grows by may be tensors.
    if (is_in_ram && !steady.are_enough() && !log.is_exact) knows_tensors_rise_ = false;
    if (has_failed) return device;
    int64_t spare_bytes = is_in_ram ? spare_ram_bytes() : kUnknown;
    if (!is_in_ram && device.limit_bytes > 0)
      spare_bytes = std::max<int64_t>(0, device.limit_bytes - log.peak_bytes);
    int64_t bytes_per_s = 0;
    for (const MemoryGrowth& growth : device.growth) bytes_per_s += growth.bytes_per_s;
    device.runs_out_after_ns = time_to_fill(spare_bytes, bytes_per_s);
    if (is_in_ram) ram_bytes_per_s_ += bytes_per_s;
    device.batch_factor = batch_factor_of(log, device, spare_bytes);
    return device;
  }

  /// A cache of keys and values grows with each token, and only later texts show whether it is
  /// freed.
  [[nodiscard]] bool is_one_generation() const {
    return rank_.steps.source == StepSource::token && report_.generation.first_token.count() < 3;
  }

  /// In a program that makes only one pass, or dies in its first, the like layers pass for steps.
  [[nodiscard]] bool are_steps_of_one_pass(const MemoryLog& log, OwnedBytes moment,
                                           int64_t total_bytes) const {
    constexpr int64_t kLeastPasses = 3;
    if (rank_.steps.source != StepSource::period && rank_.steps.source != StepSource::whole_run)
      return false;
    const MemoryShare in_passes = sum_of(log, moment, [&](const MemoryOwner& owner) {
      return is_activation(use_of(owner)) || (owner.use == MemoryUse::temporaries && log.is_exact);
    });
    return 2 * in_passes.bytes > total_bytes &&
           std::ranges::count_if(trace_.events, [&](const Event& event) {
             const Role role = trace_.role(event);
             return trace_.kind(event) == EventKind::scope &&
                    (role == Role::training_pass || role == Role::inference_pass ||
                     role == Role::backward);
           }) < kLeastPasses;
  }

  /// Tensors that are older than the count may be going as these come, and the process then stays
  /// as it is.
  [[nodiscard]] bool may_replace_unseen(const MemoryLog& log, const SteadyReadings& steady) const {
    if (log.is_exact || log.device != kCpuDevice || judged_.whole == nullptr) return false;
    const SteadyReadings process = steady_in(*judged_.whole);
    return process.are_enough() && 4 * process.rise_of(&MemoryReading::reserved_bytes) <
                                       steady.rise_of(&MemoryReading::least_bytes);
  }

  [[nodiscard]] bool has_backward() const {
    for (size_t id = 1; id < trace_.labels.id_limit(); ++id) {
      if (trace_.labels[static_cast<LabelId>(id)].role == Role::backward) return true;
    }
    return report_.phases.contains(std::string(kBackwardPhase));
  }

  [[nodiscard]] std::optional<SourceLocation> kept_graph() const {
    for (size_t id = 1; id < trace_.labels.id_limit(); ++id) {
      const auto label = static_cast<LabelId>(id);
      if (trace_.labels[label].role != Role::profiler || trace_.name(label) != "graph kept")
        continue;
      for (const Event& event : trace_.events) {
        if (event.label == label && trace_.tracks[event.track].process == id_)
          return location_of(trace_, trace_.stacks[event.stack].user_frame);
      }
    }
    return {};
  }

  void judge_whole(const MemoryLog& log) {
    const std::optional<SourceLocation> graph = kept_graph();
    ProcessMemory& process = judged_.result;
    process = {.rank = judged_.process->rank,
               .pid = judged_.process->pid,
               .peak_bytes = log.peak_bytes,
               .workers = log.workers,
               .limit_bytes = or_unknown(log.limit_bytes),
               .limit_of = log.limit,
               .growth = is_one_generation() || !knows_tensors_rise_
                             ? std::nullopt
                             : growth_outside_tensors(
                                   steady_in(log), tensors_rise_bytes_,
                                   graph ? kLeastGraphGrowthBytes : kLeastOutsideGrowthBytes),
               .over_time = points_of(log)};
    for (const MemoryReading& reading : log.readings) {
      if (reading.start_ns < log.peak_ns) process.workers_bytes = reading.workers_bytes;
    }
    const auto in_ram = std::ranges::find(
        judged_.tensors, kCpuDevice, [](const JudgedTensors& each) { return each.log->device; });
    const bool has_tensors = in_ram != judged_.tensors.end();
    process.findings = findings_on_process(
        log, process, judged_.tensors.empty() ? "" : judged_.tensors.front().log->framework,
        has_tensors ? &in_ram->result : nullptr, graph);
    if (!process.growth) return;
    if (!ran_out_of_ram(*judged_.process, &log)) {
      process.runs_out_after_ns =
          time_to_fill(spare_ram_bytes(), ram_bytes_per_s_ + process.growth->bytes_per_s);
    }
    if (!has_tensors) return;
    DeviceMemory& device = in_ram->result;
    device.growth.push_back(*process.growth);
    std::ranges::stable_sort(device.growth, std::greater(), &MemoryGrowth::bytes_per_step);
    device.runs_out_after_ns = process.runs_out_after_ns;
    device.batch_factor.reset();
  }

  const Trace& trace_;
  const Report& report_;
  ProcessId id_;
  const RankSummary& rank_;
  JudgedProcess judged_;
  int64_t tensors_rise_bytes_ = 0;
  bool knows_tensors_rise_ = true;
  int64_t ram_bytes_per_s_ = 0;
};

}  // namespace

MemoryReport memory_of(const Trace& trace, const Report& report) {
  std::map<ProcessId, bool> logged;  // with whether it has tensors
  for (const MemoryLog& log : trace.memory) logged[log.process] |= log.device != kWholeProcess;
  const auto rank_of = [&](ProcessId id) {
    return std::ranges::find(report.ranks, trace.processes[id].pid, &RankSummary::pid);
  };
  const bool ranks_have_tensors = std::ranges::any_of(logged, [&](const auto& row) {
    return row.second && rank_of(row.first) != report.ranks.end();
  });
  MemoryReport memory;
  for (const auto& [id, has_tensors] : logged) {
    const bool is_rank = rank_of(id) != report.ranks.end();
    const RankSummary no_steps;
    JudgedProcess judged =
        ProcessJudge(trace, report, id, is_rank ? *rank_of(id) : no_steps).judge();
    std::optional<OutOfMemory> failure = out_of_memory_in(judged);
    const bool stands_in =
        has_tensors && !ranks_have_tensors && judged.process->role != ProcessRole::worker;
    if (!is_rank && !failure && !stands_in) continue;
    if (failure) memory.failures.push_back(std::move(*failure));
    for (JudgedTensors& tensors : judged.tensors)
      memory.devices.push_back(std::move(tensors.result));
    if (judged.result.peak_bytes > 0) memory.processes.push_back(std::move(judged.result));
  }
  return memory;
}

}  // namespace gapscope::analyzers
