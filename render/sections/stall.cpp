// Where a job stands that has stopped making steps.
#include "render/sections/stall.h"

#include <fmt/format.h>

#include <algorithm>

#include "render/json/described.h"

namespace gapscope::render {
namespace {

using analyzers::StallCause;
using analyzers::StalledOn;

std::string_view waiting_phrase(StalledOn awaited) {
  switch (awaited) {
    case StalledOn::lock: return "waits for a lock";
    case StalledOn::queue: return "waits on a queue";
    case StalledOn::thread: return "waits for a thread to end";
    case StalledOn::loader: return "waits for a loader's worker";
    case StalledOn::collective: return "waits in a collective";
    case StalledOn::read: return "waits to read or write";
    case StalledOn::sleep: return "sleeps";
    case StalledOn::device: return "waits for the GPU";
    case StalledOn::unknown: break;
  }
  return "is blocked";
}

std::string process_phrase(const analyzers::StalledProcess& process) {
  if (process.is_worker) return fmt::format("worker {}", process.pid);
  return process.rank != kUnknown ? fmt::format("rank {}", process.rank)
                                  : fmt::format("process {}", process.pid);
}

std::vector<Section> stall_tables(const ReportContext& context) {
  if (!analyzers::cause_of_stall(context.report.stalled)) return {};
  Section section{"Where each thread stands", {{}, {"", Column::Style::code}, {}}};
  for (const analyzers::StalledProcess& process : context.report.stalled) {
    for (const analyzers::StalledThread& thread : process.threads) {
      Row& row = section.rows.emplace_back(Row{
          .cells = {process_phrase(process) +
                        (thread.tid == process.pid ? "" : fmt::format(", thread {}", thread.tid)),
                    thread.place.known() ? context.name(thread.place) : "(no line)",
                    std::string(waiting_phrase(thread.waits_for))},
          .quote = thread.place.source});
      if (!thread.native_frame.empty()) row.notes = {"In " + thread.native_frame + "."};
    }
  }
  return {section};
}

Json stall_json(const ReportContext& context) {
  const std::optional<StallCause> cause = analyzers::cause_of_stall(context.report.stalled);
  if (!cause) return {{"stall", nullptr}};
  return {{"stall", joined(joined({{"duration_ns", cause->duration_ns},
                                   {"since_ns", cause->process->since_ns},
                                   {"rank", known(cause->process->rank)},
                                   {"pid", cause->process->pid}},
                                  json_of(*cause->thread)),
                           {{"processes", json_of(context.report.stalled)}})}};
}

}  // namespace

std::string stall_phrase(const ReportContext& context) {
  const std::optional<StallCause> cause = analyzers::cause_of_stall(context.report.stalled);
  if (!cause) return "";
  const std::string who = process_phrase(*cause->process);
  const std::string at = context.name(cause->thread->place);
  const std::string_view waits = waiting_phrase(cause->thread->waits_for);
  std::string what;
  switch (cause->role) {
    case StallCause::Role::alone:
      what = fmt::format("{} {} at {}", context.report.stalled.size() > 1 ? who : "the program",
                         waits, at);
      break;
    case StallCause::Role::worker:
      what = fmt::format("the loader's {} is stuck in a batch at {}", who, at);
      break;
    case StallCause::Role::absent_rank:
      what = fmt::format("{} has not entered the collective that others wait in; it {} at {}", who,
                         waits, at);
      break;
    case StallCause::Role::other_collective:
      what = fmt::format("the ranks wait in different collectives, {} in that at {}", who, at);
      break;
    case StallCause::Role::waiting_rank:
      what = fmt::format(
          "{} waits in the collective at {}, and no recorded rank stands elsewhere; one may have "
          "ended, be busy "
          "on another host, or have made other calls",
          who, at);
      break;
  }
  if (is_all_stall(context.report.stalled)) {
    return fmt::format("No progress in the last {} that were recorded: {}.",
                       duration(cause->duration_ns), what);
  }
  return fmt::format("Stalled for {}: {}.", duration(cause->duration_ns), what);
}

std::string stall_notice(std::vector<analyzers::StalledProcess> processes, bool colour) {
  const analyzers::Report report{.stalled = std::move(processes)};
  const ReportContext context(report);
  const Document notice{.headline = stall_phrase(context), .sections = stall_tables(context)};
  return notice.sections.empty() ? "" : to_text(notice, colour);
}

const ReportSection kStallSection{stall_tables, stall_json};

}  // namespace gapscope::render
