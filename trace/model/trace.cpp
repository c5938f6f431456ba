#include "trace/model/trace.h"

namespace gapscope::inline trace {

LabelId Trace::label(EventKind kind, std::string_view name, RoleOfName role_of) {
  const Label key{kind, Role::none, strings.intern(name)};
  if (const auto found = labels_by_name_.find(key); found != labels_by_name_.end()) {
    return found->second;
  }
  const LabelId id = labels.intern({kind, role_of(kind, name), key.name});
  labels_by_name_.emplace(key, id);
  return id;
}

}  // namespace gapscope::inline trace
