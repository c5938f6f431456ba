#include "frameworks/interface/operator.h"

#include <string>

#include "base/strings.h"

namespace gapscope::frameworks {

OperatorClass class_in(std::span<const OperatorNames> table, std::string_view name) {
  const std::string word = std::string(" ").append(name).append(" ");
  for (const OperatorNames& row : table) {
    if (contains(row.names, word)) return row.type;
  }
  return OperatorClass::none;
}

void note_dispatched_type(std::span<const OperatorNames> table, std::string_view name,
                          OperatorTraits& traits) {
  if (name.starts_with('_')) name.remove_prefix(1);
  const OperatorClass type = class_in(table, name);
  if (type == OperatorClass::none) return;
  // Arrays are immutable, so what would be a view is a copy, which a compiler leaves out.
  traits.dispatched_type = type == OperatorClass::view ? OperatorClass::indexing : type;
}

}  // namespace gapscope::frameworks
