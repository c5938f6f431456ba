// What filled memory at its peak, what grows, and what could be freed.
#include "render/sections/memory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "render/json/described.h"
#include "render/sections/findings.h"

namespace gapscope::render {
namespace {

using analyzers::DeviceMemory;
using analyzers::MemoryFinding;
using analyzers::ProcessMemory;

/// Below this, where the peak lies is a detail.
constexpr int64_t kNotablePeakBytes = 100'000'000;

const ProcessMemory* process_of(const analyzers::Report& report, const DeviceMemory& device) {
  const auto found = std::ranges::find_if(report.memory.processes, [&](const ProcessMemory& each) {
    return each.pid == device.pid && each.rank == device.rank;
  });
  return found != report.memory.processes.end() ? &*found : nullptr;
}

bool is_nearly_full(const analyzers::Report& report, const DeviceMemory& device) {
  const ProcessMemory* process = device.device == kCpuDevice ? process_of(report, device) : nullptr;
  return process != nullptr ? ratio(process->peak_bytes, process->limit_bytes) > 0.5
                            : ratio(device.peak_bytes, device.limit_bytes) > 0.5;
}

std::string peak_heading(const analyzers::Report& report, const DeviceMemory& device) {
  int64_t bytes_per_step = 0;
  for (const analyzers::MemoryGrowth& growth : device.growth)
    bytes_per_step += growth.outside_tensors ? 0 : growth.bytes_per_step;
  std::string course = device.growth_is_known ? ", and do not grow" : "";
  if (bytes_per_step > 0)
    course = fmt::format(", and grow by {} a step", byte_size(bytes_per_step));
  if (bytes_per_step == 0 && !device.growth.empty()) {
    course = fmt::format(", and the process grows by {} a step outside them",
                         byte_size(device.growth.front().bytes_per_step));
  }
  return fmt::format("Memory: tensors on {} peak at {}{}{}",
                     device_phrase(report, device.device, device.rank),
                     byte_size(device.peak_bytes), device.peak_is_exact ? "" : " or more", course);
}

std::string uses_sentence(const DeviceMemory& device) {
  std::vector<std::string> parts;
  for (const auto* use : costliest_first(device.by_use, std::identity())) {
    if (ratio(use->second, device.peak_bytes) >= 0.01)
      parts.push_back(fmt::format("{} {}", spoken(use->first), byte_size(use->second)));
  }
  return parts.size() > 1 ? fmt::format("At the peak: {}.", fmt::join(parts, ", ")) : "";
}

std::string process_sentence(const ProcessMemory& process) {
  std::string sentence =
      fmt::format("The process had up to {} in RAM", byte_size(process.peak_bytes));
  if (process.workers > 0 && process.workers_bytes > 0) {
    sentence += fmt::format(" (with {} for {})", byte_size(process.workers_bytes),
                            counted(process.workers, "worker"));
  }
  if (process.limit_bytes > 0 && process.limit_of != MemoryLimit::address_space)
    sentence += ", of " + limit_phrase(process.limit_of, process.limit_bytes);
  return sentence + ".";
}

std::string running_out_sentence(int64_t after_ns) {
  constexpr int64_t kMinuteNs = 60 * kSecondNs;
  if (after_ns < 0) return "";
  const int64_t minutes = after_ns / kMinuteNs;
  return fmt::format("If the loop went on, memory would run out in about {}.",
                     minutes < 2           ? duration(after_ns)
                     : minutes < 120       ? counted(minutes, "minute")
                     : minutes < 48 * 60LL ? counted(minutes / 60, "hour")
                                           : counted(minutes / (24 * 60LL), "day"));
}

std::string room_sentences(const analyzers::Report& report, const DeviceMemory& device) {
  std::vector<std::string> parts;
  if (device.reserved_bytes > 0) {
    parts.push_back(fmt::format(
        "The allocator had reserved {}{}.", byte_size(device.reserved_bytes),
        device.limit_bytes > 0 ? ", of " + limit_phrase(MemoryLimit::device, device.limit_bytes)
                               : ""));
  }
  if (const ProcessMemory* process =
          device.device == kCpuDevice ? process_of(report, device) : nullptr)
    parts.push_back(process_sentence(*process));
  parts.push_back(running_out_sentence(device.runs_out_after_ns));
  if (device.batch_factor && *device.batch_factor < 100) {
    parts.push_back(
        *device.batch_factor < 1.15
            ? "A larger batch would hardly fit."
            : fmt::format("About {} times this batch would fit.", rounded(*device.batch_factor)));
  }
  if (device.survived_failures > 0) {
    parts.push_back(fmt::format("The program went on after {}.",
                                counted(device.survived_failures, "refused request")));
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " "));
}

Section modules_table(const DeviceMemory& device) {
  constexpr size_t kMostModules = 10;
  Section section{"At that peak, by module",
                  {{"", Column::Style::number}, {"", Column::Style::code}}};
  section.is_detail = true;
  for (const auto* module : costliest_first(device.by_module, std::identity())) {
    if (section.rows.size() < kMostModules && ratio(module->second, device.peak_bytes) >= 0.01)
      section.rows.push_back({.cells = {byte_size(module->second), module->first}});
  }
  return section;
}

void add_device(const ReportContext& context, const DeviceMemory& device,
                std::vector<Section>& sections) {
  const analyzers::Report& report = context.report;
  Section section =
      memory_shares_table(context, peak_heading(report, device), device.at_peak, device.peak_bytes);
  const ProcessMemory* process = device.device == kCpuDevice ? process_of(report, device) : nullptr;
  const bool is_notable = device.peak_bytes >= kNotablePeakBytes || !device.growth.empty() ||
                          (process != nullptr && !process->findings.empty());
  section.is_detail = !report.memory.failures.empty() || !is_notable;
  section.paragraphs = {uses_sentence(device), room_sentences(report, device)};
  std::erase(section.paragraphs, "");
  MemoryPlot plot{"Memory on " + device_phrase(report, device.device, device.rank),
                  {{"tensors", "reserved", device.over_time}},
                  std::max<int64_t>(0, device.limit_bytes)};
  if (process != nullptr) {
    plot.series.push_back({"process", "with workers", process->over_time});
    plot.limit_bytes = std::max<int64_t>(0, process->limit_bytes);
  }
  section.memory_plots = {std::move(plot)};
  sections.push_back(std::move(section));
  sections.push_back(modules_table(device));
}

/// Where no tensors in RAM speak for it.
Section process_section(const analyzers::Report& report, const ProcessMemory& process) {
  return {.heading = "Memory of the process",
          .paragraphs = {process_sentence(process) + (process.growth ? " " : "") +
                         running_out_sentence(process.runs_out_after_ns)},
          .is_detail = !process.growth || !report.memory.failures.empty(),
          .memory_plots = {{"Memory in RAM",
                            {{"process", "with workers", process.over_time}},
                            std::max<int64_t>(0, process.limit_bytes)}}};
}

/// One cause at one line is one finding, on however many ranks.
void add_findings(const ReportContext& context, std::span<const MemoryFinding> findings,
                  bool is_nearly_full, Section& section, std::vector<std::string_view>& kinds) {
  for (const MemoryFinding& finding : findings) {
    Row row{.cells = {finding.place.known() ? context.name(finding.place) : "(no line)",
                      spoken(finding.kind),
                      finding.bytes > 0 ? "would free about " + byte_size(finding.bytes) : ""},
            .quote = finding.place.source,
            .notes = {finding.summary, finding.advice}};
    const auto is_same = [&](const Row& other) {
      return other.cells[0] == row.cells[0] && other.cells[1] == row.cells[1];
    };
    const auto was_said = [&](const analyzers::OutOfMemory& failure) {
      return failure.advice == finding.advice;
    };
    if (std::ranges::any_of(section.rows, is_same) ||
        std::ranges::any_of(context.report.memory.failures, was_said))
      continue;
    section.rows.push_back(std::move(row));
    kinds.push_back(name_of(finding.kind));
    // It costs time, and so is worth it only where memory is short.
    if (finding.kind != frameworks::MemoryFindingKind::checkpointing || is_nearly_full)
      section.is_detail = false;
  }
}

std::vector<Section> memory_tables(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  const std::vector<const DeviceMemory*> fullest = report.memory.fullest();
  std::vector<Section> sections;
  for (const DeviceMemory* device : fullest) {
    // Beside a GPU, the CPU may have a few numbers.
    if (device == fullest.front() || device->peak_bytes >= 1'000'000 ||
        process_of(report, *device) != nullptr)
      add_device(context, *device, sections);
  }
  const auto is_in_ram = [](const DeviceMemory* each) { return each->device == kCpuDevice; };
  if (!report.memory.processes.empty() && std::ranges::none_of(fullest, is_in_ram)) {
    sections.push_back(process_section(
        report,
        *std::ranges::max_element(report.memory.processes, {}, &ProcessMemory::peak_bytes)));
  }
  Section advice{"Memory to free", {{"", Column::Style::code}, {}, {}}};
  advice.is_detail = true;
  std::vector<std::string_view> kinds;
  for (const DeviceMemory& device : report.memory.devices)
    add_findings(context, device.findings, is_nearly_full(report, device), advice, kinds);
  for (const ProcessMemory& process : report.memory.processes)
    add_findings(context, process.findings, false, advice, kinds);
  if (!kinds.empty()) advice.paragraphs = {examples_phrase(kinds)};
  sections.push_back(std::move(advice));
  return sections;
}

Json memory_json(const ReportContext& context) {
  std::vector<DeviceMemory> devices = context.report.memory.devices;
  std::ranges::stable_sort(devices, std::greater(), &DeviceMemory::peak_bytes);
  return {{"memory", json_of(devices)},
          {"process_memory", json_of(context.report.memory.processes)}};
}

}  // namespace

std::string device_phrase(const analyzers::Report& report, std::string_view device, int64_t rank) {
  return fmt::format(
      "{}{}", device == kCpuDevice ? "the CPU" : device,
      report.ranks.size() > 1 && rank != kUnknown ? fmt::format(" of rank {}", rank) : "");
}

std::string limit_phrase(MemoryLimit limit, int64_t bytes) {
  if (limit == MemoryLimit::address_space)
    return fmt::format("{} of address space (ulimit -v)", byte_size(bytes));
  return fmt::format("the {}'s {}", name_of(limit), byte_size(bytes));
}

Section memory_shares_table(const ReportContext& context, std::string heading,
                            std::span<const analyzers::MemoryShare> shares, int64_t total_bytes) {
  constexpr size_t kMostLines = 5;
  Section section{
      std::move(heading),
      {{"", Column::Style::number}, {"", Column::Style::code}, {}, {"", Column::Style::code}}};
  for (const analyzers::MemoryShare& share : shares) {
    if (section.rows.size() == kMostLines || ratio(share.bytes, total_bytes) < 0.02) break;
    section.rows.push_back(
        {.cells = {byte_size(share.bytes),
                   share.place.known() ? context.name(share.place) : "(no line)",
                   share.use == MemoryUse::other ? "" : spoken(share.use), share.place.source}});
  }
  return section;
}

const ReportSection kMemorySection{memory_tables, memory_json};

}  // namespace gapscope::render
