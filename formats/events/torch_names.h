// What PyTorch's profilers mean by the names and arguments that they write.
#pragma once

#include <string>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Whether this is one of PyTorch's own annotations, which older files list among the operators.
bool is_torch_annotation(std::string_view name);

/// A JSON list of C++ type names, as torch spells them: ["float","Scalar"] is ["float32",""].
std::string torch_dtypes(std::string_view type_list);

/// `text` as compact JSON if it is a list of sizes such as "[[2, 3], []]", or else empty.
std::string compact_shapes(std::string_view text);

/// Direction and host memory from a name such as "Memcpy HtoD (Pageable -> Device)".
Detail copy_detail_from_name(std::string_view name);

/// "cudaLaunchKernel_v7000" without the CUDA version that introduced it.
std::string_view without_api_version(std::string_view name);

}  // namespace gapscope::formats
