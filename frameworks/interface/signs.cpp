#include "frameworks/interface/signs.h"

#include "base/strings.h"

namespace gapscope::frameworks {

size_t count_names(const Trace& trace, std::initializer_list<std::string_view> prefixes) {
  size_t count = 0;
  for (size_t id = 1; id < trace.labels.id_limit(); ++id)
    count += starts_with_any(trace.name(static_cast<LabelId>(id)), prefixes) ? 1U : 0U;
  return count;
}

bool has_frame_in(const Trace& trace, std::string_view folder) {
  return has_frame(trace, [&](Owner owner, std::string_view file) {
    return owner == Owner::framework && contains(file, folder);
  });
}

}  // namespace gapscope::frameworks
