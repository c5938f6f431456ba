// Why the program ran out of memory. The headline says that it did.
#include <fmt/format.h>

#include "render/json/described.h"
#include "render/sections/memory.h"

namespace gapscope::render {
namespace {

std::vector<Section> out_of_memory_tables(const ReportContext& context) {
  const analyzers::OutOfMemory* failure = context.report.memory.first_failure();
  if (failure == nullptr) return {};
  Section cause{"Why memory ran out", {{"", Column::Style::code}, {}}};
  cause.rows.push_back(
      {.cells = {failure->place.known() ? context.name(failure->place) : "(no line)",
                 spoken(failure->cause)},
       .quote = failure->place.source,
       .notes = {failure->summary, failure->advice}});
  if (const auto others = std::ssize(context.report.memory.failures) - 1; others > 0)
    cause.paragraphs = {fmt::format("It also ran out in {} of the other processes.", others)};
  return {cause, memory_shares_table(context,
                                     fmt::format("What was alive then: {} of tensors",
                                                 byte_size(failure->held_bytes)),
                                     failure->held, failure->held_bytes)};
}

Json out_of_memory_json(const ReportContext& context) {
  const analyzers::OutOfMemory* failure = context.report.memory.first_failure();
  return {{"out_of_memory", failure != nullptr ? json_of(*failure) : Json()}};
}

}  // namespace

std::string out_of_memory_phrase(const ReportContext& context) {
  const analyzers::OutOfMemory* failure = context.report.memory.first_failure();
  if (failure == nullptr) return "";
  const std::string at =
      failure->failed_at.known() ? " at " + context.name(failure->failed_at) : "";
  std::string what = "the process was killed near its limit";
  if (failure->kind == MemoryFailureKind::refused) {
    what = fmt::format(
        "a request{}{} was refused",
        failure->request_bytes > 0 ? " for " + byte_size(failure->request_bytes) : "", at);
  } else if (failure->is_certain) {
    what = fmt::format("the kernel killed {}{}",
                       failure->kind == MemoryFailureKind::killed ? "the process" : "a worker", at);
  }
  return fmt::format("{} of memory on {}: {}{}.", failure->is_certain ? "Out" : "Probably out",
                     device_phrase(context.report, failure->device, failure->rank), what,
                     failure->limit_bytes > 0
                         ? "; the limit is " + limit_phrase(failure->limit_of, failure->limit_bytes)
                         : "");
}

const ReportSection kOutOfMemorySection{out_of_memory_tables, out_of_memory_json};

}  // namespace gapscope::render
