// Finds the arrays in a call's arguments or results. JAX's own flattening would run the program's
// code a second time, so containers are walked as the garbage collector walks them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "collector/jax/objects.h"

namespace gapscope::collector::jax {

/// As _gapscope_jax.py numbers them.
enum class ValueKind : uint8_t {
  other,
  array,
  abstract_array,
  host_array,
  tuple,
  list,
  dict,
  wrapper,  // JAX's own, around a NumPy array
  node,     // only its own code knows which of its members are leaves
  plain     // a number or a string, whose hash runs no Python
};

/// `classify` is a Python function from a type to its ValueKind.
void classify_values_with(Object* classify);

/// `step` is a position, or the hash of a key. A call's arguments are in container 0.
uint64_t path_to(uint64_t container, ssize_t step);

struct FoundArray {
  Object* array;
  uint64_t path;  // a hash of the positions and keys that lead to it
  bool is_on_host;
  bool is_in_node;
};

class Leaves {
 public:
  enum class Listing : uint8_t { host_arrays, all_arrays };

  explicit Leaves(Listing listing = Listing::host_arrays) : listing_(listing) {}
  Leaves(const Leaves&) = delete;
  Leaves& operator=(const Leaves&) = delete;
  ~Leaves();

  /// Paths begin at `path`.
  void add(Object* value, uint64_t path = 0);

  /// In the form of spool::XlaDispatchRecord; of many arrays, only the first ones.
  [[nodiscard]] std::string_view shapes() const { return {text_.data(), text_bytes_}; }
  [[nodiscard]] uint32_t count() const { return count_; }
  [[nodiscard]] std::span<const FoundArray> listed() const { return listed_; }
  /// The first and the last array that has a value, as opposed to a tracer; or nulls. Borrowed.
  [[nodiscard]] std::array<Object*, 2> outer_arrays() const { return outer_arrays_; }

  /// Of the shapes of the first arrays and the last, where a batch follows many parameters.
  [[nodiscard]] uint64_t hash_of_shapes() const;
  /// Of the values that are no arrays.
  [[nodiscard]] uint64_t hash_of_others() const { return others_; }

 private:
  static constexpr uint32_t kMostDescribed = 32;

  void add_leaf(Object* value, ValueKind kind, uint64_t path);
  void add_items(Object* container, ValueKind kind, uint64_t path);
  void describe(Object* typed);

  std::array<char, 2048> text_;
  size_t text_bytes_ = 0;
  Listing listing_;
  std::vector<FoundArray> listed_;  // with a reference to each
  std::array<Object*, 2> outer_arrays_{};
  /// The latest of those not described, as a ring, with a reference to each.
  std::array<Object*, 8> last_{};
  uint64_t others_ = 0;
  uint32_t count_ = 0;
  int depth_ = 0;
  int node_depth_ = 0;
  int visits_left_ = 1 << 16;
};

/// Whether the array's value has been computed; nothing if it was deleted or donated.
std::optional<bool> is_ready(Object* array);

}  // namespace gapscope::collector::jax
