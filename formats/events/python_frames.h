// Python frames as other profilers spell them, and whose code each one is.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace gapscope::formats {

/// Stands in `PythonFrame::owner` where the name does not tell, and the frame is taken for its
/// caller's.
constexpr Owner kCallersOwner = Owner::native;

struct PythonFrame {
  std::string_view file;  // empty for built-in functions and nn.Module markers
  std::string_view function;
  int32_t line = 0;
  Owner owner{};
};

/// Reads PyTorch's "model.py(12): forward" or XLA's "$model.py:12 forward". PyTorch strips the
/// sys.path entry from a path and XLA every folder, so owners rest on names that are known.
PythonFrame parse_python_frame(std::string_view text);

/// "<built-in method sum of Tensor object at 0x7f..>" without the address and closing bracket.
std::string_view without_address(std::string_view text);

}  // namespace gapscope::formats
