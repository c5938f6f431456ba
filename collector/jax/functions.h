// What is known of each jitted function, by its address. Python is asked once for each.
#pragma once

#include <array>

#include "collector/jax/objects.h"
#include "trace/model/vocabulary.h"

namespace gapscope::collector::jax {

/// More kernels in one run than XLA's profiler can be trusted with.
constexpr int64_t kTooManyKernels = int64_t{1} << 30U;

/// What one run of a program allocates on each of its devices.
struct Footprint {
  int64_t bytes = 0;  // its temporaries and its new results
  int64_t temporary_bytes = 0;
};

struct Function {
  std::array<char, 120> name_text{};
  uint32_t name_bytes = 0;
  Role role{};
  /// That of the scope which each outermost call gets; none for a primitive.
  Role scope_role{};
  /// It runs long enough to be worth recording outside windows too.
  bool is_heavy = false;
  int64_t most_kernels = kTooManyKernels;
  /// Of the programs with its name.
  int64_t largest_footprint_bytes = 0;
  Footprint least_footprint;

  [[nodiscard]] std::string_view name() const { return {name_text.data(), name_bytes}; }
};

/// `describe` is a Python function from a jitted function, and whether it is the first that this
/// recording asks about, to the fields above.
void describe_functions_with(Object* describe);

Function look_up(Object* function);

/// Asks Python only about a function that it has not met. It may be wrong about one that has died.
const Function* recall(Object* function);

/// Without asking Python. It may be wrong about a function that has died.
[[nodiscard]] bool is_known_as_heavy(Object* function);
[[nodiscard]] int64_t largest_known_footprint(Object* function);

/// After a compile, which may change any answer.
void mark_functions_outdated();

}  // namespace gapscope::collector::jax
