// What a device kernel's name says about it.
#pragma once

#include <string>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace gapscope::frameworks {

/// One of the kernel classes in `Role`, or `Role::none` when the name does not tell.
Role kernel_class(std::string_view name);

/// The name without return type, namespaces, arguments and the template noise around its functor.
std::string readable_kernel_name(std::string_view name);

}  // namespace gapscope::frameworks
