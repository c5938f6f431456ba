#include "collector/jax/array_objects.h"

#include <algorithm>
#include <vector>

#include "collector/jax/type_slots.h"

namespace gapscope::collector::jax::array_objects {
namespace {

Object* array_type = nullptr;

}  // namespace

void set_type(Object* type) { replace_reference(array_type, type); }

// Each instance has a reference to its type. From Python 3.14 the count's upper half has flags.
int64_t count() { return direct_read<uint32_t>(address_of(array_type)); }

int64_t rough_bytes(Object* value) {
  constexpr double kMostBytes = 0x1p50;
  if (type_of(value) != array_type) return 0;
  const Reference shape = attribute(attribute(value, names.aval).get(), names.shape);
  const ssize_t rank = shape ? objects.tuple_size(shape.get()) : -1;
  double bytes = rank >= 0 ? 4 : -1;
  for (ssize_t axis = 0; axis < rank && bytes > 0; ++axis) {
    bytes *= static_cast<double>(api()->long_as_long(api()->tuple_get_item(shape.get(), axis)));
  }
  if (bytes < 0) discard_error();
  return static_cast<int64_t>(std::clamp(bytes, 0.0, kMostBytes));
}

Object* kept_by_others(Object* arrays, Object* candidates) {
  const ssize_t array_count = objects.list_size(arrays);
  const ssize_t candidate_count = array_count >= 0 ? objects.list_size(candidates) : -1;
  if (candidate_count < 0) return nullptr;
  std::vector<Object*> sought;
  sought.reserve(static_cast<size_t>(candidate_count));
  for (ssize_t i = 0; i < candidate_count; ++i)
    sought.push_back(objects.list_get_item(candidates, i));
  std::ranges::sort(sought);

  // No attribute tells without making that array, and its place varies. So every word is tried.
  std::vector<Object*> kept;
  const size_t bytes = instance_bytes(array_type);
  for (ssize_t i = 0; i < array_count && !sought.empty(); ++i) {
    Object* array = objects.list_get_item(arrays, i);
    if (type_of(array) != array_type) continue;
    for (size_t at = 0; at + sizeof(uintptr_t) <= bytes; at += sizeof(uintptr_t)) {
      const auto word = direct_read<uintptr_t>(address_of(array) + at);
      if (word < address_of(sought.front()) || word > address_of(sought.back())) continue;
      Object* found = *std::ranges::lower_bound(sought, word, {},
                                                [](Object* object) { return address_of(object); });
      if (address_of(found) == word && found != array) kept.push_back(found);
    }
  }
  return python::tuple_of(kept);
}

}  // namespace gapscope::collector::jax::array_objects
