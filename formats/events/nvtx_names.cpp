#include "formats/events/nvtx_names.h"

#include <algorithm>

#include "base/strings.h"
#include "formats/events/torch_names.h"
#include "formats/input/numbers.h"

namespace gapscope::formats {
namespace {

/// nvFuser's ranges around scheduling a fusion, and around compiling its kernels.
bool is_fusion_compile(std::string_view name) {
  return name == "FusionExecutorCache::getKernelRuntimeFor::compileNewKRT" ||
         name == "FusionKernelRuntime::compileFusionParallel";
}

}  // namespace

Event describe_nvtx_range(TraceBuilder& builder, std::string_view text) {
  constexpr std::string_view kSizes = ", sizes = ";
  const size_t sizes_at = text.find(kSizes);
  const size_t name_size = std::min({text.find(", seq = "), text.find(", op_id = "), sizes_at});
  const std::string_view name = text.substr(0, name_size);
  const auto sequence = number_after(text, ", seq = ");
  // record_function's ranges get the same suffixes, but have no namespace.
  const bool is_op = name.starts_with("aten::") ||
                     (name != text && !is_torch_annotation(name) &&
                      (contains(name, "::") || sequence || name == "record_param_comms"));

  const EventKind otherwise = is_fusion_compile(name) ? EventKind::compile : EventKind::range;
  Event event{.correlation = is_op ? TraceBuilder::sequence(sequence) : 0,
              .label = builder.label(is_op ? EventKind::op : otherwise, name)};
  if (sizes_at != std::string_view::npos) {
    event.detail = builder.trace.details.intern(
        {.shapes = builder.string(compact_shapes(text.substr(sizes_at + kSizes.size())))});
  }
  return event;
}

}  // namespace gapscope::formats
