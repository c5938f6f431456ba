// The run by module, with like layers folded into one row.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostModuleRows = 10;
constexpr double kLeastModuleShare = 0.02;
/// A module that has this much of its time in one of its parts is shown as that part.
constexpr double kAllInOnePart = 0.9;

/// Like layers, as one.
struct FoldedModule {
  analyzers::ModuleTime time;
  int64_t count = 0;
  std::set<std::string> types;
};

/// "h.*.mlp" for "h.3.mlp", and "Block_*" for another profiler's "Block_3".
std::string folded_part(std::string_view part, bool is_one_of_like) {
  const size_t stem = part.find_last_not_of("0123456789") + 1;
  const bool is_numbered = stem < part.size() && (stem == 0 || part[stem - 1] == '_');
  return is_numbered && is_one_of_like ? std::string(part.substr(0, stem)) + "*"
                                       : std::string(part);
}

/// By path, the model's name first. Numbered modules of one class in one parent are alike.
std::map<std::string, FoldedModule> fold_like_layers(const analyzers::Modules& modules) {
  const auto path_of = [](const auto& key) {
    return key.second.empty() ? key.first : key.first + "." + key.second;
  };
  std::map<std::string, std::string> folded_paths;
  std::map<std::string, FoldedModule> folded;
  const auto kind_of = [&](const std::string& path, const std::string& type) {
    const size_t name_at = path.rfind('.') + 1;
    return std::tuple(path.substr(0, name_at),
                      folded_part(std::string_view(path).substr(name_at), true), type);
  };
  std::map<decltype(kind_of("", "")), int64_t> alike;
  for (const auto& [key, time] : modules) ++alike[kind_of(path_of(key), time.type)];
  std::map<std::string, int64_t> kinds_in;
  for (const auto& [kind, count] : alike) kinds_in[std::get<0>(kind)] += count > 1 ? 1 : 0;
  for (const auto& [key, time] : modules) {  // each after the module that it lies in
    const std::string path = path_of(key);
    const size_t dot = path.rfind('.');
    const std::string_view name = std::string_view(path).substr(dot + 1);
    // Another profiler numbers all modules of a class through.
    const bool is_alike = alike[kind_of(path, time.type)] > 1 || name.starts_with(time.type + "_");
    std::string shown = dot == std::string::npos
                            ? path
                            : folded_paths[path.substr(0, dot)] + "." + folded_part(name, is_alike);
    // Beside like layers of another class, or with no name before them, they go by their class.
    if (shown.ends_with(".*") && !time.type.empty() &&
        (kinds_in[path.substr(0, dot + 1)] > 1 || dot == path.find('.')))
      shown.replace(shown.size() - 1, 1, "<" + time.type + ">");
    FoldedModule& sum = folded[folded_paths[path] = shown];
    sum.time.forward_ns += time.forward_ns;
    sum.time.backward_ns += time.backward_ns;
    sum.types.insert(time.type);
    ++sum.count;
  }
  return folded;
}

/// A named scope has no type.
std::string types_phrase(const FoldedModule& module) {
  std::string types = fmt::format("{}", fmt::join(module.types, ", "));
  if (module.count == 1) return types;
  return fmt::format("{} {}{}", module.count, types.empty() ? "alike" : "x ", types);
}

std::vector<Section> modules_tables(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  std::map<std::string, FoldedModule> folded = fold_like_layers(report.modules);
  std::set<std::string> passed_on;
  std::set<std::string> models;
  for (const auto& [path, module] : folded) {
    const auto parent = folded.find(path.substr(0, path.rfind('.')));
    if (parent != folded.end() && parent->first != path &&
        ratio(module.time.total_ns(), parent->second.time.total_ns()) >= kAllInOnePart)
      passed_on.insert(parent->first);
  }
  auto rows =
      costliest_first(folded, [](const FoldedModule& module) { return module.time.total_ns(); });
  std::erase_if(rows, [&](const auto* row) {
    return passed_on.contains(row->first) ||
           ratio(row->second.time.total_ns(), report.run_ns()) < kLeastModuleShare;
  });
  rows.resize(std::min(rows.size(), kMostModuleRows));
  std::ranges::sort(rows, {}, [](const auto* row) { return row->first; });
  for (const auto* row : rows) models.insert(row->first.substr(0, row->first.find('.')));
  const bool has_backward =
      std::ranges::any_of(rows, [](const auto* row) { return row->second.time.backward_ns > 0; });
  Section section{fmt::format("By module{}, of the whole run",
                              models.size() == 1 ? " of " + *models.begin() : ""),
                  {{"forward", Style::number},
                   {has_backward ? "backward" : "", Style::number},
                   {"", Style::code},
                   {}}};
  // Each row goes on from the one that it lies in.
  std::vector<std::string> outer;
  for (const auto* row : rows) {
    const auto& [path, module] = *row;
    while (!outer.empty() && !path.starts_with(outer.back())) outer.pop_back();
    const bool names_model = models.size() > 1 || path.find('.') == std::string::npos;
    std::string shown;
    for (size_t level = 0; level < outer.size(); ++level)
      shown += level + 1 < outer.size() ? "·" : "· ";
    const size_t model_bytes = names_model ? 0 : path.find('.') + 1;
    shown += path.substr(outer.empty() ? model_bytes : outer.back().size());
    outer.push_back(path + ".");
    section.rows.push_back({{context.run_share(module.time.forward_ns),
                             has_backward ? context.run_share(module.time.backward_ns) : "", shown,
                             types_phrase(module)}});
  }
  return {section};
}

Json modules_json(const ReportContext& context) {
  Json modules = Json::array();
  for (const auto* entry :
       costliest_first(context.report.modules, &analyzers::ModuleTime::total_ns)) {
    const auto& [key, time] = *entry;
    modules.push_back({{"model", key.first},
                       {"name", key.second},
                       {"type", known(time.type)},
                       {"forward_ns", time.forward_ns},
                       {"backward_ns", time.backward_ns}});
  }
  return {{"modules", modules}};
}

}  // namespace

const ReportSection kModulesSection{modules_tables, modules_json};

}  // namespace gapscope::render
