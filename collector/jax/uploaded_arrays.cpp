#include "collector/jax/uploaded_arrays.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace gapscope::collector::jax {
namespace {

constexpr size_t kMostFunctions = 4096;

struct Usage {
  Object* weak_function = nullptr;
  /// A call does not tell which of the function's programs it runs, so all must agree.
  std::unordered_map<uint64_t, bool> is_used_by_path;
};

std::unordered_map<Object*, Usage>& usages() {
  static auto* by_function = new std::unordered_map<Object*, Usage>();
  return *by_function;
}

/// Borrowed. Jitting a function again finds the programs of the first time.
Object* plain_function(const Dispatch& call) {
  const Reference wrapped = attribute(call.function, names.wrapped);
  return wrapped ? wrapped.get() : call.function;
}

Usage* usage_of(Object* function) {
  const auto known = usages().find(function);
  if (known == usages().end()) return nullptr;
  const Reference alive(objects.object_call_no_args(known->second.weak_function));
  return alive.get() == function ? &known->second : nullptr;
}

Usage* new_usage_of(Object* function) {
  const Reference weak(objects.weakref_new_ref(function, nullptr));
  if (!weak) return nullptr;
  if (usages().size() >= kMostFunctions) {
    for (const auto& [key, usage] : std::exchange(usages(), {}))
      api()->dec_ref(usage.weak_function);
  }
  Usage& usage = usages()[function];
  replace_reference(usage.weak_function, weak.get());
  usage.is_used_by_path.clear();
  return &usage;
}

std::unordered_multiset<Object*> arrays_in(Object* values) {
  Leaves leaves(Leaves::Listing::all_arrays);
  leaves.add(values);
  std::unordered_multiset<Object*> arrays;
  for (const FoundArray& found : leaves.listed()) arrays.insert(found.array);
  return arrays;
}

long size_of(Object* array) {
  const Reference size = attribute(array, names.size);
  const long count = size ? api()->long_as_long(size.get()) : -1;
  if (size && count < 0) discard_error();
  return count;
}

}  // namespace

void add_arguments(const Dispatch& call, Leaves& leaves) {
  const std::span<Object* const> values = call.all_values();
  for (size_t i = 0; i < values.size(); ++i) {
    auto step = static_cast<ssize_t>(i);
    if (i >= call.positional_count) {
      const auto position = static_cast<ssize_t>(i - call.positional_count);
      step = static_cast<ssize_t>(std::hash<std::string_view>()(
          text_of(api()->tuple_get_item(call.keyword_names, position))));
    }
    leaves.add(values[i], path_to(0, step));
  }
}

void learn_used_arguments(const Dispatch& call, Object* used, Object* unused) {
  Leaves arguments(Leaves::Listing::all_arrays);
  add_arguments(call, arguments);
  std::unordered_multiset<Object*> used_arrays = arrays_in(used);
  const std::unordered_multiset<Object*> unused_arrays = arrays_in(unused);
  if (python::was_interrupted()) return;
  Object* function = plain_function(call);
  Usage* usage = usage_of(function);
  if (usage == nullptr) usage = new_usage_of(function);
  if (usage == nullptr) return;
  for (const FoundArray& found : arguments.listed()) {
    // One that is in neither is no leaf, or else was converted on its way.
    const bool is_used = !used_arrays.extract(found.array).empty() ||
                         !(found.is_in_node || unused_arrays.contains(found.array));
    bool& by_all = usage->is_used_by_path.try_emplace(found.path, true).first->second;
    by_all = by_all && is_used;
  }
}

std::vector<Object*> uploaded_by(const Dispatch& call, const Leaves& arguments) {
  std::vector<Object*> uploaded;
  if (arguments.listed().empty()) return uploaded;
  const Usage* usage = usage_of(plain_function(call));
  for (const FoundArray& found : arguments.listed()) {
    const bool is_known = usage != nullptr && usage->is_used_by_path.contains(found.path);
    if (is_known ? usage->is_used_by_path.at(found.path) : !found.is_in_node) {
      uploaded.push_back(found.array);
    }
  }
  return uploaded;
}

std::vector<Object*> uploaded_by_device_put(const Leaves& sources, const Leaves& results) {
  std::unordered_map<uint64_t, Object*> results_in_nodes;
  for (const FoundArray& found : results.listed()) {
    if (found.is_in_node && !found.is_on_host) results_in_nodes[found.path] = found.array;
  }
  std::vector<Object*> uploaded;
  for (const FoundArray& found : sources.listed()) {
    // A node comes back with a JAX array in the place of each leaf.
    const auto result = results_in_nodes.find(found.path);
    if (!found.is_in_node ||
        (result != results_in_nodes.end() && size_of(result->second) == size_of(found.array))) {
      uploaded.push_back(found.array);
    }
  }
  return uploaded;
}

}  // namespace gapscope::collector::jax
