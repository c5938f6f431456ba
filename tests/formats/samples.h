// Small traces in each foreign format, and the means to load them.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/traces.h"

namespace gapscope::test {

/// One step: an operator under the user's code launches a kernel, then a copy is waited for.
std::vector<std::string> kineto_records();
std::string kineto_json(const std::vector<std::string>& records = kineto_records());
/// A JAX step with a dispatch, a launch, a kernel and a copy.
std::string xplane_bytes();
/// Two processes that share correlation ids. `change` is SQL that runs last.
std::string nsys_bytes(const std::string& change = "");

std::string gzipped(std::string_view bytes);
std::string replaced(std::string text, std::string_view from, std::string_view to);

/// Loads from a file named "input", and checks the model's promises.
Trace load_bytes(std::string_view bytes);
std::string load_error(std::string_view bytes);
/// The count of the warnings that contain `words`.
int64_t warning_count(const Trace& trace, std::string_view words);

}  // namespace gapscope::test
