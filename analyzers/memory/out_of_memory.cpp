#include "analyzers/memory/out_of_memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/memory/growth.h"
#include "analyzers/memory/owners.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

using Cause = OutOfMemoryCause;
using frameworks::MemoryFindingKind;

/// What an interpreter takes with a framework imported, at most.
constexpr int64_t kMostStartUpBytes = 400'000'000;
constexpr size_t kMostHolders = 20;

/// At the moment of the failure.
struct Ram {
  int64_t own_bytes = 0;
  int64_t workers_bytes = 0;
  /// Of its own, before the first tensor.
  int64_t start_up_bytes = 0;
};

Ram ram_at(const MemoryLog* whole, int64_t time_ns, const JudgedTensors* tensors) {
  Ram ram;
  if (whole == nullptr) return ram;
  const bool has_tensors = tensors != nullptr && !tensors->log->readings.empty();
  for (const MemoryReading& reading : whole->readings) {
    if (has_tensors && reading.start_ns <= tensors->log->readings.front().start_ns)
      ram.start_up_bytes = std::min(reading.least_bytes, kMostStartUpBytes);
    if (reading.start_ns > time_ns) break;
    // The last reading may be of a process that the kernel is taking apart.
    if (time_ns - reading.end_ns > 100 * kMillisecondNs) ram.own_bytes = ram.workers_bytes = 0;
    ram.own_bytes = std::max(ram.own_bytes, reading.most_bytes);
    ram.workers_bytes = std::max(ram.workers_bytes, reading.workers_bytes);
  }
  return ram;
}

const MemoryFinding* finding_among(std::span<const MemoryFinding> findings,
                                   std::initializer_list<MemoryFindingKind> kinds) {
  const auto found = std::ranges::find_first_of(findings, kinds, {}, &MemoryFinding::kind);
  return found != findings.end() ? &*found : nullptr;
}

void blame(OutOfMemory& failure, Cause cause, const MemoryFinding& finding) {
  failure.cause = cause;
  if (finding.place.known()) failure.place = finding.place;
  failure.summary = finding.summary;
  failure.advice = finding.advice;
}

void blame_tensors(OutOfMemory& failure, const JudgedTensors& tensors) {
  using enum MemoryFindingKind;
  const std::vector<MemoryFinding>& findings = tensors.result.findings;
  const MemoryFinding* leak = finding_among(findings, {kept_graph, kept_tensors});
  const MemoryFinding* waste = finding_among(findings, {evaluation_with_gradients, checkpointing});
  const std::string_view general = frameworks::memory_advice(tensors.log->framework, too_large);
  // Mending the pieces would only put a larger leak's failure off.
  if (const MemoryFinding* pieces = finding_among(findings, {fragmentation});
      pieces != nullptr && (leak == nullptr || leak->bytes < pieces->bytes))
    return blame(failure, Cause::fragmentation, *pieces);
  if (failure.request_bytes >= failure.held_bytes) {
    failure.cause = Cause::request;
    failure.summary = "This one request is larger than all other tensors together.";
    failure.advice =
        "Check the shapes on this line, as for a broadcast that was not meant, or compute it in "
        "pieces.";
  } else if (leak != nullptr && ratio(leak->bytes, failure.held_bytes) >= 0.25) {
    blame(failure, Cause::growth, *leak);
  } else if (waste != nullptr) {
    blame(failure, Cause::tensors, *waste);
  } else if (!failure.held.empty()) {
    const MemoryShare& most = failure.held.front();
    failure.cause = Cause::tensors;
    if (most.place.known()) failure.place = most.place;
    failure.summary = fmt::format("The tensors {} take {}.",
                                  most.place.known() ? "that this line made" : "with no known line",
                                  byte_size(most.bytes));
    failure.advice = general;
  }
}

void blame_others(OutOfMemory& failure, int64_t own_bytes) {
  failure.cause = Cause::others;
  failure.place = {};
  failure.summary = fmt::format(
      "This process had only {}, so the rest was taken by others, or is barred by a lower limit "
      "than the one that was seen.",
      byte_size(own_bytes));
  failure.advice = "See what else runs there, other ranks and files in /dev/shm included.";
}

void blame_in_ram(OutOfMemory& failure, const JudgedProcess& judged, const JudgedTensors* tensors,
                  int64_t time_ns) {
  using enum MemoryFindingKind;
  const Ram ram = ram_at(judged.whole, time_ns, tensors);
  const int64_t request_bytes = std::max<int64_t>(0, failure.request_bytes);
  const bool asked_for_tensor = failure.device != kWholeProcess;
  const int64_t in_tensors = failure.held_bytes + (asked_for_tensor ? request_bytes : 0);
  const int64_t outside = ram.own_bytes - failure.held_bytes - ram.start_up_bytes;
  const int64_t own_bytes = std::max(ram.own_bytes, failure.held_bytes) + ram.workers_bytes;
  // Libraries alone may take most of an address space, and Python does not say what it asked for.
  const bool knows_need = failure.limit_of != MemoryLimit::address_space &&
                          (failure.kind != MemoryFailureKind::refused || request_bytes > 0);
  const std::string_view framework =
      tensors != nullptr ? tensors->log->framework : std::string_view();
  // Like ranks fill memory together, also those that are in other files.
  const bool grows =
      judged.result.growth || (tensors != nullptr && !tensors->result.growth.empty());
  if (knows_need && !grows &&
      2 * judged.ranks_at_once * (own_bytes + request_bytes) < failure.limit_bytes) {
    blame_others(failure, own_bytes);
  } else if (tensors != nullptr && in_tensors > 0 &&
             in_tensors >= std::max(outside, ram.workers_bytes) &&
             (asked_for_tensor || in_tensors >= request_bytes) &&
             (knows_need || asked_for_tensor || 2 * in_tensors >= ram.own_bytes)) {
    blame_tensors(failure, *tensors);
  } else if (2 * ram.workers_bytes > outside && ram.workers_bytes > request_bytes) {
    // Their share is read more rarely than the process's, and so is behind.
    failure.cause = Cause::workers;
    failure.place = {};
    failure.summary = fmt::format("The workers took {} or more.", byte_size(ram.workers_bytes));
    failure.advice =
        "Use fewer workers, or let each of them hold less; a forked one copies the Python objects "
        "that it reads.";
    if (const MemoryFinding* copies = finding_among(judged.result.findings, {dataset_in_workers}))
      blame(failure, Cause::workers, *copies);
  } else if (request_bytes > outside) {
    failure.cause = Cause::request;
    failure.summary = "This one request, which is for no tensor, was too large.";
    failure.advice = "Check the shapes on this line, or compute it in pieces.";
  } else {
    failure.cause = Cause::outside_tensors;
    const std::optional<MemoryGrowth>& growth = judged.result.growth;
    failure.summary = fmt::format(
        "The process had {} outside its tensors, its imports included{}. That memory has no lines, "
        "so this one is only where it was last seen.",
        byte_size(std::max<int64_t>(0, ram.own_bytes - failure.held_bytes)),
        growth
            ? fmt::format(", and that grew by {} in each step", byte_size(growth->bytes_per_step))
            : "");
    failure.advice = frameworks::memory_advice(framework, outside_tensors);
    if (const MemoryFinding* graph = finding_among(judged.result.findings, {kept_graph}))
      blame(failure, Cause::outside_tensors, *graph);
  }
}

int64_t last_bytes_of(const JudgedTensors& tensors) {
  if (tensors.log->failure) return tensors.log->failure->held_bytes;
  return sum_of(*tensors.log, &MemoryOwner::last_bytes, [](const auto&) { return true; }).bytes;
}

}  // namespace

bool ran_out_of_ram(const Process& process, const MemoryLog* whole) {
  if (whole == nullptr) return false;
  if (whole->failure) return true;
  const Ram ram = ram_at(whole, process.end_ns, nullptr);
  return process.end == ProcessEnd::killed && whole->limit != MemoryLimit::address_space &&
         ratio(ram.own_bytes + ram.workers_bytes, whole->limit_bytes) >= 0.9;
}

std::optional<OutOfMemory> out_of_memory_in(const JudgedProcess& judged) {
  const bool lacks_ram = ran_out_of_ram(*judged.process, judged.whole);
  const JudgedTensors* tensors = nullptr;
  for (const JudgedTensors& each : judged.tensors) {
    const bool is_concerned =
        lacks_ram ? each.log->device == kCpuDevice : each.log->failure.has_value();
    if (is_concerned && (tensors == nullptr || last_bytes_of(each) > last_bytes_of(*tensors)))
      tensors = &each;
  }
  const MemoryLog* log = lacks_ram ? judged.whole : tensors != nullptr ? tensors->log : nullptr;
  if (log == nullptr) return {};
  const MemoryFailure found =
      log->failure.value_or(MemoryFailure{MemoryFailureKind::killed, judged.process->end_ns});
  OutOfMemory failure{.rank = judged.process->rank,
                      .pid = judged.process->pid,
                      .time_ns = found.time_ns,
                      .device = log->device,
                      .kind = found.kind,
                      .is_certain = log->failure.has_value(),
                      .place = location_of(log->lines[found.line]),
                      .failed_at = location_of(log->lines[found.line]),
                      .request_bytes = found.request_bytes > 0 ? found.request_bytes : kUnknown};
  if (tensors != nullptr) {
    failure.held_bytes = last_bytes_of(*tensors);
    failure.held = shares_by_line(*tensors->log, &MemoryOwner::last_bytes, failure.held_bytes);
    failure.held.resize(std::min(failure.held.size(), kMostHolders));
  }
  if (lacks_ram || log->device == kCpuDevice) {
    failure.limit_bytes = judged.result.limit_bytes;
    failure.limit_of = judged.result.limit_of;
    blame_in_ram(failure, judged, tensors, found.time_ns);
    failure.device = kCpuDevice;
  } else if (tensors != nullptr) {
    failure.limit_bytes = tensors->result.limit_bytes;
    const int64_t own_bytes = std::max(found.reserved_bytes, found.held_bytes);
    if (found.request_bytes > 0 && tensors->result.growth.empty() &&
        3 * (own_bytes + found.request_bytes) < 2 * failure.limit_bytes) {
      blame_others(failure, own_bytes);
    } else {
      blame_tensors(failure, *tensors);
    }
  }
  return failure;
}

}  // namespace gapscope::analyzers
