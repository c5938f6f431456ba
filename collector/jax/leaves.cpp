#include "collector/jax/leaves.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/core/hashing.h"

namespace gapscope::collector::jax {
namespace {

constexpr int kMostDepth = 24;
constexpr size_t kMostDtypeBytes = 32;
constexpr size_t kMostSizeBytes = 21;

Object* classifier = nullptr;

/// Answers by an object's address. It keeps the objects alive, so that no address is reused.
template <typename Answer>
class AnswerCache {
 public:
  template <typename Ask>
  const Answer& get(Object* key, const Ask& ask) {
    if (const auto known = answers_.find(key); known != answers_.end()) return known->second;
    Answer answer = ask();
    if (python::was_interrupted()) return doubtful_ = std::move(answer);
    if (answers_.size() >= kMostAnswers) {
      for (const auto& [kept, unused] : std::exchange(answers_, {})) api()->dec_ref(kept);
    }
    const auto [entry, is_new] = answers_.try_emplace(key, std::move(answer));
    if (is_new) api()->inc_ref(key);
    return entry->second;
  }

 private:
  static constexpr size_t kMostAnswers = 512;
  std::unordered_map<Object*, Answer> answers_;
  Answer doubtful_{};
};

ValueKind kind_of(Object* value) {
  static auto* kinds = new AnswerCache<ValueKind>();
  return kinds->get(type_of(value), [&] {
    const Reference kind(objects.object_call_function(classifier, "(O)", type_of(value)));
    return kind ? static_cast<ValueKind>(api()->long_as_long(kind.get())) : ValueKind::other;
  });
}

std::string_view dtype_name(Object* dtype) {
  static auto* known = new AnswerCache<std::string>();
  return known->get(dtype, [&] {
    std::string name(
        text_of(Reference(objects.object_str(dtype)).get()).substr(0, kMostDtypeBytes));
    std::erase_if(name, [](char c) { return c == ':' || c == ';'; });
    return name;
  });
}

}  // namespace

uint64_t path_to(uint64_t container, ssize_t step) {
  return hash_combine(container + 1, static_cast<uint64_t>(step));
}

void classify_values_with(Object* classify) { replace_reference(classifier, classify); }

Leaves::~Leaves() {
  for (const FoundArray& found : listed_) api()->dec_ref(found.array);
  for (Object* array : last_) {
    if (array != nullptr) api()->dec_ref(array);
  }
}

uint64_t Leaves::hash_of_shapes() const {
  uint64_t hash = hash_combine(std::hash<std::string_view>()(shapes()), count_);
  for (Object* array : last_) {
    if (array == nullptr) continue;
    const Reference shape = kind_of(array) == ValueKind::array
                                ? attribute(attribute(array, names.aval).get(), names.shape)
                                : attribute(array, names.shape);
    const ssize_t part = shape ? objects.object_hash(shape.get()) : -1;
    if (part == -1) discard_error();
    hash = hash_combine(hash, static_cast<uint64_t>(part));
  }
  return hash;
}

void Leaves::add(Object* value, uint64_t path) {
  if (value == nullptr || classifier == nullptr || --visits_left_ < 0) return;
  switch (const ValueKind kind = kind_of(value)) {
    case ValueKind::other: others_ += hash_combine(path, address_of(value)); return;
    case ValueKind::plain: others_ += path_to(path, objects.object_hash(value)); return;
    case ValueKind::array:
    case ValueKind::abstract_array:
    case ValueKind::host_array: return add_leaf(value, kind, path);
    default:
      if (depth_ == kMostDepth) return;
      // Describing an item may run Python, and so another thread, which could drop the container.
      api()->inc_ref(value);
      ++depth_;
      node_depth_ += kind == ValueKind::node ? 1 : 0;
      add_items(value, kind, path);
      node_depth_ -= kind == ValueKind::node ? 1 : 0;
      --depth_;
      api()->dec_ref(value);
  }
}

void Leaves::add_items(Object* container, ValueKind kind, uint64_t path) {
  if (kind == ValueKind::tuple) {
    for (ssize_t i = 0, size = objects.tuple_size(container); i < size; ++i) {
      add(api()->tuple_get_item(container, i), path_to(path, i));
    }
  } else if (kind == ValueKind::list) {
    for (ssize_t i = 0; i < objects.list_size(container); ++i) {
      add(objects.list_get_item(container, i), path_to(path, i));
    }
  } else if (kind == ValueKind::dict) {
    Object* item = nullptr;
    Object* key = nullptr;
    for (ssize_t at = 0; objects.dict_next(container, &at, &key, &item) != 0;) {
      // JAX sorts the keys, so their order may vary. Hashing another type may run Python.
      add(item, path_to(path, type_of(key) == api()->unicode_type ? objects.object_hash(key) : at));
    }
  } else {
    using Visit = int (*)(Object*, void*);
    constexpr int kTraverseSlot = 71;  // Py_tp_traverse
    const auto traverse = reinterpret_cast<int (*)(Object*, Visit, void*)>(
        objects.type_get_slot(type_of(container), kTraverseSlot));
    // No Python may run during a traversal, so the members are gathered first.
    using Members = std::vector<Object*>;
    Members members;
    const Visit gather = [](Object* member, void* gathered) {
      api()->inc_ref(static_cast<Members*>(gathered)->emplace_back(member));
      return 0;
    };
    if (traverse != nullptr) traverse(container, gather, &members);
    ssize_t position = 0;
    for (Object* member : members) {
      add(Reference(member).get(), kind == ValueKind::wrapper ? path : path_to(path, position++));
    }
  }
}

void Leaves::add_leaf(Object* value, ValueKind kind, uint64_t path) {
  if (kind == ValueKind::array) {
    outer_arrays_ = {outer_arrays_[0] != nullptr ? outer_arrays_[0] : value, value};
  }
  if (kind == ValueKind::host_array ||
      (kind == ValueKind::array && listing_ == Listing::all_arrays)) {
    listed_.push_back({value, path, kind == ValueKind::host_array, node_depth_ > 0});
    api()->inc_ref(value);
  }
  if (++count_ > kMostDescribed) {
    if (kind != ValueKind::abstract_array) replace_reference(last_[count_ % last_.size()], value);
    return;
  }
  if (kind == ValueKind::host_array) return describe(value);
  describe(attribute(value, names.aval).get());
}

void Leaves::describe(Object* typed) {
  const Reference shape = attribute(typed, names.shape);
  const Reference dtype = attribute(typed, names.dtype);
  const ssize_t rank = shape && dtype ? objects.tuple_size(shape.get()) : -1;
  if (rank < 0) return discard_error();
  const size_t most_bytes = kMostDtypeBytes + 2 + static_cast<size_t>(rank) * kMostSizeBytes;
  if (most_bytes > text_.size() - text_bytes_) return;
  char* out = std::ranges::copy(dtype_name(dtype.get()), text_.data() + text_bytes_).out;
  *out++ = ':';
  for (ssize_t axis = 0; axis < rank; ++axis) {
    const long size = api()->long_as_long(api()->tuple_get_item(shape.get(), axis));
    if (size < 0) discard_error();  // a symbolic size, which stays -1
    if (axis > 0) *out++ = ',';
    out = std::to_chars(out, text_.data() + text_.size(), size).ptr;
  }
  *out++ = ';';
  text_bytes_ = static_cast<size_t>(out - text_.data());
}

std::optional<bool> is_ready(Object* array) {
  const auto ask = [array](Object* method) {
    const Reference answer(objects.object_call_method_obj_args(array, method, nullptr));
    return answer ? std::optional(objects.object_is_true(answer.get()) == 1) : std::nullopt;
  };
  // jaxlib's is_ready() crashes on a deleted array. Neither call lets another thread run.
  return ask(names.is_deleted) == false ? ask(names.is_ready) : std::nullopt;
}

}  // namespace gapscope::collector::jax
