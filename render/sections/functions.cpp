// The run by Python function: the hot path through its call tree, and a flame graph.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "frameworks/libraries/frame_signs.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

constexpr size_t kMostPathRows = 14;
/// A library's function that has this much of its caller's time says nothing new.
constexpr double kPassesOn = 0.8;

struct PathRow {
  uint32_t node = 0;
  size_t depth = 0;
};

bool is_users(const analyzers::CallNode& node) {
  return node.owner == Owner::user && !node.file.empty();
}

/// Calls that differ only in the wrappers on their way become one.
analyzers::CallTree without_plumbing(analyzers::CallTree tree) {
  std::vector<bool> is_skipped(tree.nodes.size());
  for (size_t index = 1; index < tree.nodes.size(); ++index) {
    analyzers::CallNode& node = tree.nodes[index];
    if (is_skipped[node.caller]) node.caller = tree.nodes[node.caller].caller;
    is_skipped[index] = is_users(node) ? frameworks::is_comprehension(node.function)
                                       : frameworks::is_plumbing(node.file, node.function);
    if (is_skipped[index]) tree.nodes[node.caller].self_ns += std::exchange(node.self_ns, 0);
  }
  analyzers::CallTree merged;
  return merged += tree;
}

class HotPath {
 public:
  explicit HotPath(const analyzers::CallTree& tree)
      : tree_(&tree), totals_ns_(tree.totals_ns()), callees_(tree.callees()) {}

  [[nodiscard]] int64_t total_ns(uint32_t node) const { return totals_ns_[node]; }

  [[nodiscard]] std::vector<PathRow> rows_above(double least_share) const {
    const int64_t least_ns = std::max<int64_t>(1, scaled(totals_ns_.front(), least_share));
    std::vector<PathRow> rows;
    // Each with the nearest of its callers that is shown.
    std::vector<std::pair<PathRow, uint32_t>> pending = {{}};
    while (!pending.empty()) {
      const auto [row, above] = pending.back();
      pending.pop_back();
      const bool is_shown = row.node != 0 && says_something(row.node, above, least_ns);
      if (is_shown) rows.push_back(row);
      for (const uint32_t callee : std::views::reverse(callees_[row.node])) {
        if (totals_ns_[callee] >= least_ns)
          pending.push_back(
              {{callee, row.depth + (is_shown ? 1 : 0)}, is_shown ? row.node : above});
      }
    }
    return rows;
  }

 private:
  /// What the user wrote or calls does, and a library's function where the time divides or ends.
  [[nodiscard]] bool says_something(uint32_t index, uint32_t above, int64_t least_ns) const {
    const analyzers::CallNode& node = tree_->nodes[index];
    const analyzers::CallNode& shown = tree_->nodes[above];
    if (is_users(node) || is_users(shown)) return true;
    const bool is_inner = node.owner != Owner::library;
    if (is_inner && shown.owner != Owner::library)
      return above == 0 && node.owner == Owner::framework;
    const std::vector<uint32_t>& siblings = callees_[node.caller];
    const bool starts_branch = ratio(totals_ns_[index], totals_ns_[above]) < kPassesOn ||
                               (siblings.size() > 1 && totals_ns_[siblings[1]] >= least_ns);
    const bool ends = std::ranges::none_of(callees_[index], [&](uint32_t callee) {
      return totals_ns_[callee] >= least_ns &&
             tree_->nodes[callee].owner != Owner::standard_library;
    });
    return starts_branch || above == 0 || (ends && !is_inner);
  }

  const analyzers::CallTree* tree_;
  std::vector<int64_t> totals_ns_;
  std::vector<std::vector<uint32_t>> callees_;
};

/// A library's file with its package, as "transformers/trainer.py:12".
std::string place_of_call(const ReportContext& context, const analyzers::CallNode& node) {
  if (node.owner == Owner::user || node.file.empty()) return context.name({node.file, node.line});
  std::string_view path = node.file;
  const size_t packages = path.rfind("-packages/");
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (packages == std::string_view::npos) return fmt::format("{}:{}", name, node.line);
  path.remove_prefix(path.find('/', packages) + 1);
  const std::string_view package = path.substr(0, path.find('/') + 1);
  return fmt::format("{}{}{}:{}", package, package.size() + name.size() < path.size() ? "…/" : "",
                     name, node.line);
}

std::vector<Section> functions_tables(const ReportContext& context) {
  const analyzers::CallTree tree = without_plumbing(context.report.calls);
  if (tree.nodes.size() < 2) return {};
  const HotPath path(tree);
  std::vector<PathRow> rows;
  for (const double least_share : {0.5, 0.35, 0.25, 0.18, 0.13, 0.1, 0.07, 0.05, 0.03}) {
    std::vector<PathRow> more = path.rows_above(least_share);
    if (more.size() > kMostPathRows && !rows.empty()) break;
    rows = std::move(more);
  }
  Section section{
      "By function, of the whole run",
      {{"", Column::Style::number}, {"", Column::Style::code}, {"", Column::Style::code}}};
  for (const auto [index, depth] :
       std::span(rows).first(std::min(rows.size(), 2 * kMostPathRows))) {
    const analyzers::CallNode& node = tree.nodes[index];
    std::string indent;
    for (size_t level = 0; level < std::min<size_t>(depth, 12); ++level) indent += "·";
    section.rows.push_back({{context.run_share(path.total_ns(index)),
                             fmt::format("{}{}{}", indent, depth > 0 ? " " : "", node.function),
                             place_of_call(context, node)}});
  }
  // By itself, a script's top level says nothing that its lines do not.
  section.is_detail = rows.size() < 2;
  section.flame = tree;
  return {section};
}

Json functions_json(const ReportContext& context) {
  Json functions = Json::array();
  for (const analyzers::FunctionTime& each : context.report.calls.functions()) {
    functions.push_back({{"function", each.function.empty() ? "(no stack)" : each.function},
                         {"file", known(each.file)},
                         {"line", each.line > 0 ? Json(each.line) : Json()},
                         {"total_ns", each.total_ns},
                         {"self_ns", each.self_ns}});
  }
  return {{"functions", functions}};
}

}  // namespace

const ReportSection kFunctionsSection{functions_tables, functions_json};

}  // namespace gapscope::render
