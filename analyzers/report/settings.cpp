#include "analyzers/report/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "analyzers/timeline/settings.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostSettings = 40;

/// ", fused, weight_decay"
std::string flags_set_in(const Trace& trace, const Event& event,
                         std::initializer_list<const char*> flags) {
  std::string text;
  for (const char* flag : flags) {
    if (integer_attribute(trace, event.detail, flag) == 1) text.append(", ").append(flag);
  }
  return text;
}

std::string optimizer_phrase(const Trace& trace, const Event& event) {
  std::string text = text_attribute(trace, event, "class");
  if (const auto parameters = integer_attribute(trace, event.detail, "parameters"))
    text += fmt::format(
        " on {} of {}", counted(*parameters, "tensor"),
        counted(integer_attribute(trace, event.detail, "elements").value_or(0), "element"));
  return text +
         flags_set_in(trace, event, {"fused", "foreach", "capturable", "weight_decay", "momentum"});
}

std::string loader_phrase(const Trace& trace, const Event& event) {
  std::string text =
      counted(integer_attribute(trace, event.detail, "workers").value_or(0), "worker");
  if (const std::string dataset = text_attribute(trace, event, "dataset_class"); !dataset.empty())
    text += " on a " + dataset;
  if (const auto size = integer_attribute(trace, event.detail, "batch_size"); size > 0)
    text += fmt::format(", batches of {}", size.value_or(0));
  return text + flags_set_in(trace, event, {"iterable", "persistent_workers", "pin_memory"});
}

}  // namespace

std::vector<FrameworkSetting> settings_of(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  const Trace& trace = timeline.trace();
  std::vector<FrameworkSetting> settings;
  const auto add = [&](std::string name, std::string value, const Event& event) {
    FrameworkSetting setting{std::move(name), std::move(value),
                             location_of(trace, trace.stacks[event.stack].user_frame)};
    if (settings.size() < kMostSettings && std::ranges::count(settings, setting) == 0)
      settings.push_back(std::move(setting));
  };
  for (const EventIndex event : notes_named(timeline, rank.steps.process, "setting")) {
    const std::string name = text_attribute(trace, timeline[event], "name");
    std::erase_if(settings, [&](const FrameworkSetting& earlier) { return earlier.name == name; });
    add(name, text_attribute(trace, timeline[event], "value"), timeline[event]);
  }
  for (const EventIndex event : notes_named(timeline, rank.steps.process, "optimizer options"))
    add("optimizer", optimizer_phrase(trace, timeline[event]), timeline[event]);
  for (const EventIndex event : notes_named(timeline, rank.steps.process, "data loader options"))
    add("data_loader", loader_phrase(trace, timeline[event]), timeline[event]);
  return settings;
}

}  // namespace gapscope::analyzers
