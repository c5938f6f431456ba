#include "analyzers/calls/module_calls.h"

#include <algorithm>

namespace gapscope::analyzers {
namespace {

ModuleKey key_of(std::string_view path) {
  const size_t dot = std::min(path.find('.'), path.size());
  return {std::string(path.substr(0, dot)),
          std::string(path.substr(std::min(dot + 1, path.size())))};
}

}  // namespace

std::optional<ModuleId> ModuleNames::id_of(LabelId label, std::optional<ModuleId> outer) {
  const auto [named, is_new_label] = names_.try_emplace(label);
  if (is_new_label) named.value() = frameworks::module_of(timeline_->trace(), label);
  const std::optional<frameworks::ModuleName>& name = named->second;
  if (!name) return {};
  if (!name->is_relative) outer.reset();
  const auto [entry, is_new] = ids_.try_emplace({label, outer.value_or(UINT32_MAX)}, paths_.size());
  if (is_new)
    paths_.emplace_back((outer ? paths_[*outer].first + "." : "") + std::string(name->path),
                        name->type);
  return entry->second;
}

std::vector<ModuleCall> ModuleNames::calls_on(TrackId thread) {
  const bool is_traced = timeline_->trace().metadata.contains("python_tracing");
  std::vector<ModuleCall> calls;
  std::vector<ModuleCall> open;
  for (const EventIndex event : is_traced ? timeline_->events(thread) : timeline_->scopes(thread)) {
    const Interval at = timeline_->interval(event);
    while (!open.empty() && open.back().at.end_ns <= at.start_ns) open.pop_back();
    const std::optional<ModuleId> module = id_of(
        (*timeline_)[event].label, open.empty() ? std::nullopt : std::optional(open.back().module));
    if (!module) continue;
    calls.push_back({open.empty() ? at : at.within(open.back().at), *module, open.empty()});
    open.push_back(calls.back());
  }
  return calls;
}

void ModuleNames::fill_in_types(Modules& modules) const {
  for (const auto& [name, type] : paths_) {
    if (const auto found = modules.find(key_of(name)); found != modules.end())
      found->second.type = type;
  }
}

std::vector<ModuleKey> enclosing_modules(std::string_view path) {
  std::vector<ModuleKey> keys;
  while (!path.empty()) {
    keys.push_back(key_of(path));
    path = path.substr(0, path.rfind('.') == std::string_view::npos ? 0 : path.rfind('.'));
  }
  return keys;
}

std::optional<ModuleId> ModuleCursor::at(int64_t time_ns) {
  for (; !later_.empty() && later_.front().at.start_ns <= time_ns; later_ = later_.subspan(1)) {
    if (later_.front().at.end_ns > time_ns) open_.push_back(later_.front());
  }
  while (!open_.empty() && open_.back().at.end_ns <= time_ns) open_.pop_back();
  return open_.empty() ? std::nullopt : std::optional(open_.back().module);
}

}  // namespace gapscope::analyzers
