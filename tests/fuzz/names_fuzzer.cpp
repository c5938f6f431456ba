// The readers of names and numbers, which whole files reach only slowly.
#include <stdexcept>

#include "base/text.h"
#include "formats/events/nvtx_names.h"
#include "formats/events/python_frames.h"
#include "formats/events/python_stacks.h"
#include "formats/events/torch_names.h"
#include "formats/input/numbers.h"
#include "formats/json/json_repair.h"
#include "frameworks/devices/kernel_names.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace gapscope;
  using namespace formats;
  const std::string_view text(data, size);
  TraceBuilder builder;
  parse_scaled(text, 3);
  parse_python_frame(text);
  parse_call_stack(builder, text);
  describe_nvtx_range(builder, text);
  torch_dtypes(text);
  frameworks::kernel_class(text);
  if (repair_json_value(text).source_size > size) throw std::logic_error("a repair overran");
  const std::string readable = frameworks::readable_kernel_name(valid_utf8(text));
  if (valid_utf8(readable) != readable) throw std::logic_error("a name was cut inside a character");
  return 0;
}
