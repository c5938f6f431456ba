#include "render/document/flame.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/numbers.h"
#include "base/quantities.h"
#include "base/text.h"

namespace gapscope::render {
namespace {

/// Samples fall in the frames that pass a call on too, so their widths are never quite the same.
constexpr double kSameWidthShare = 0.97;

class FlameLayouter {
 public:
  explicit FlameLayouter(const analyzers::CallTree& tree)
      : tree_(&tree), totals_ns_(tree.totals_ns()), callees_(tree.callees()) {}

  [[nodiscard]] std::vector<FlameBox> run(const FlameLimits& limits) const {
    std::vector<FlameBox> boxes;
    if (totals_ns_.empty() || totals_ns_.front() <= 0) return boxes;
    const int64_t least_ns = std::max<int64_t>(1, scaled(totals_ns_.front(), limits.least_share));
    // The widest first, so that the limit costs only the narrowest.
    std::multimap<int64_t, FlameBox, std::greater<>> waiting;
    waiting.emplace(totals_ns_.front(), FlameBox{.nodes = {0}, .total_ns = totals_ns_.front()});
    while (!waiting.empty() && boxes.size() < limits.most_boxes) {
      const FlameBox& box = boxes.emplace_back(std::move(waiting.begin()->second));
      waiting.erase(waiting.begin());
      if (box.depth + 1 >= limits.most_rows) continue;
      int64_t start_ns = box.start_ns;
      for (const uint32_t callee : called_from(box)) {
        const int64_t total_ns = totals_ns_[callee];
        if (total_ns < least_ns) break;
        waiting.emplace(total_ns, FlameBox{run_from(callee), boxes.size() - 1, box.depth + 1,
                                           start_ns, total_ns});
        start_ns += total_ns;
      }
    }
    return boxes;
  }

 private:
  [[nodiscard]] bool may_fold(uint32_t node) const {
    return tree_->nodes[node].owner != Owner::user;
  }

  [[nodiscard]] std::vector<uint32_t> run_from(uint32_t first) const {
    std::vector<uint32_t> nodes = {first};
    while (may_fold(first) && !callees_[nodes.back()].empty()) {
      const uint32_t next = callees_[nodes.back()].front();
      if (!may_fold(next) || ratio(totals_ns_[next], totals_ns_[first]) < kSameWidthShare) break;
      nodes.push_back(next);
    }
    return nodes;
  }

  /// With what the folded frames call on the side, which may be the user's code.
  [[nodiscard]] std::vector<uint32_t> called_from(const FlameBox& box) const {
    std::vector<uint32_t> called;
    for (const uint32_t node : box.nodes) {
      const std::vector<uint32_t>& own = callees_[node];
      called.insert(called.end(), own.begin() + (node == box.nodes.back() ? 0 : 1), own.end());
    }
    std::ranges::stable_sort(called, std::greater(),
                             [&](uint32_t node) { return totals_ns_[node]; });
    return called;
  }

  const analyzers::CallTree* tree_;
  std::vector<int64_t> totals_ns_;
  std::vector<std::vector<uint32_t>> callees_;
};

/// Generated code can have names of any length.
constexpr size_t kLongestFlameText = 160;

std::string flame_function(const analyzers::CallNode& call) {
  if (call.function.empty()) return "(unnamed)";
  if (call.function.size() <= kLongestFlameText) return call.function;
  return valid_utf8(call.function.substr(0, kLongestFlameText)) + "…";
}

std::string flame_place(std::string_view file, int32_t line) {
  const std::string shown = file.size() <= kLongestFlameText
                                ? std::string(file)
                                : "…" + valid_utf8(file.substr(file.size() - kLongestFlameText));
  return line > 0 && !file.empty() ? fmt::format("{}:{}", shown, line) : shown;
}

}  // namespace

std::vector<FlameBox> lay_out_flame(const analyzers::CallTree& tree, const FlameLimits& limits) {
  return FlameLayouter(tree).run(limits);
}

std::string flame_label(const analyzers::CallTree& tree, const FlameBox& box) {
  if (box.depth == 0) return "the whole run";
  const std::string name = flame_function(tree.nodes[box.nodes.back()]);
  return box.nodes.size() == 1 ? name : fmt::format("{} (+{} folded)", name, box.nodes.size() - 1);
}

std::vector<std::string> flame_details(const analyzers::CallTree& tree, const FlameBox& box,
                                       int64_t whole_ns, size_t most_folded) {
  if (box.depth == 0) return {duration(box.total_ns)};
  int64_t self_ns = 0;
  for (const uint32_t node : box.nodes) self_ns += tree.nodes[node].self_ns;
  std::vector<std::string> lines = {
      fmt::format("{}, {} of the run; {} of its own", duration(box.total_ns),
                  percent(ratio(box.total_ns, whole_ns)), duration(self_ns))};
  const analyzers::CallNode& named = tree.nodes[box.nodes.back()];
  if (!named.file.empty()) lines.push_back(flame_place(named.file, named.line));
  const size_t folded = box.nodes.size() - 1;
  if (folded > 0) lines.emplace_back("Called through:");
  for (size_t i = 0; i < std::min(folded, most_folded); ++i) {
    const analyzers::CallNode& call = tree.nodes[box.nodes[i]];
    const std::string file = call.file.substr(call.file.rfind('/') + 1);
    lines.push_back(fmt::format("  {}  {}", flame_function(call), flame_place(file, call.line)));
  }
  if (folded > most_folded) lines.push_back(fmt::format("  and {} more", folded - most_folded));
  return lines;
}

std::string_view flame_owner(Owner owner) {
  switch (owner) {
    case Owner::user: return "your code";
    case Owner::framework: return "framework";
    case Owner::library: return "library";
    case Owner::standard_library: return "standard library";
    case Owner::profiler: return "profiler";
    case Owner::native: break;
  }
  return "other";
}

}  // namespace gapscope::render
