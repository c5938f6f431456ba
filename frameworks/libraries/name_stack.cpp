#include "frameworks/libraries/name_stack.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

/// Splits at the slashes that lie in no brackets.
std::vector<std::string_view> parts_of_stack(std::string_view stack) {
  std::vector<std::string_view> parts;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at <= stack.size(); ++at) {
    if (at == stack.size() || (stack[at] == '/' && depth == 0)) {
      parts.push_back(stack.substr(start, at - start));
      start = at + 1;
    } else {
      depth += (stack[at] == '(' ? 1 : 0) - (stack[at] == ')' ? 1 : 0);
    }
  }
  return parts;
}

/// Control flow and einsum open scopes too.
bool is_jaxs_own_scope(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "while", "body", "cond", "body_pred", "scan", "closed_call", "checkpoint", "remat",
       "remat2", "rematted_computation", "shard_map", "pjit", "jit"});
  return std::ranges::find(kNames, name) != kNames.end() || contains(name, "->") ||
         starts_with_any(name, {"branch_", "custom_jvp", "custom_vjp"});
}

}  // namespace

std::optional<NamedScope> named_scope_of(std::string_view operation) {
  // A fusion may have several.
  std::vector<std::string_view> pending = parts_of_stack(operation.substr(0, operation.find(';')));
  pending.pop_back();  // the primitive
  std::ranges::reverse(pending);
  NamedScope scope;
  std::string_view function;
  while (!pending.empty()) {
    const std::string_view part = pending.back();
    pending.pop_back();
    const size_t open = part.find('(');
    if (open == std::string_view::npos || !part.ends_with(')')) {
      if (!is_jaxs_own_scope(part)) scope.path.append(".").append(part);
      continue;
    }
    const std::string_view transform = part.substr(0, open);
    const std::string_view inside = part.substr(open + 1, part.size() - open - 2);
    scope.is_backward = scope.is_backward || transform == "transpose";
    if (transform != "jit" && transform != "pjit" && transform != "pmap") {
      const std::vector<std::string_view> inner = parts_of_stack(inside);
      pending.insert(pending.end(), inner.rbegin(), inner.rend());
    } else if (function.empty()) {
      function = inside;
    }
  }
  if (scope.path.empty() || function.empty()) return {};
  scope.path.insert(0, function);
  return scope;
}

}  // namespace gapscope::frameworks
