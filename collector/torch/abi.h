// PyTorch's RecordFunction interface, without its headers, so that one binary serves every release.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

namespace gapscope::collector::torch {

struct RecordFunction;

/// Stands for a std::unique_ptr or a Tensor. The destructor makes the ABI return it through a
/// hidden pointer, as it does those.
struct OwningPointer {
  void* pointer = nullptr;
  ~OwningPointer() {}  // NOLINT(modernize-use-equals-default)
};

enum class Scope : uint8_t { function = 0, backward = 1, user = 7 };

/// at::RecordFunctionCallback.
struct Callback {
  OwningPointer (*start)(const RecordFunction*) = nullptr;
  void (*end)(const RecordFunction*, void* context) = nullptr;
  double probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;

  Callback& in(std::initializer_list<Scope> wanted) {
    for (const Scope scope : wanted) scopes[static_cast<size_t>(scope)] = true;
    return *this;
  }
};
static_assert(sizeof(Callback) == 40);

using CallbackHandle = uint64_t;

struct Functions {
  void* library;
  CallbackHandle (*add_global_callback)(Callback);
  CallbackHandle (*add_thread_local_callback)(Callback);
  void (*remove_callback)(CallbackHandle);
  const char* (*name)(const RecordFunction*);
};

/// Null while libtorch_cpu is not loaded.
void* loaded_library();
std::optional<Functions> find_functions(void* library);

/// c10::IValue.
struct Value {
  uintptr_t payload;
  uint32_t tag;
};
static_assert(sizeof(Value) == 16);

/// Where a release keeps what has only inline accessors. Offsets are in bytes.
struct Layout {
  size_t sequence_number;  // in a RecordFunction
  size_t inputs;           // a pointer and a count
  size_t outputs;          // a vector
  size_t rank;             // in a TensorImpl; the sizes follow it
  size_t strides;          // up to kInlineRank; 0 if they were not found
  size_t scalar_type;
  size_t storage;     // 0 if it was not found
  size_t list_items;  // in a list: a vector
  uint32_t tensor_tag;
  uint32_t list_tag;
  uintptr_t undefined_tensor;
  /// What PyTorch spends on observing one operator, measured in a tight loop.
  int64_t observing_ns;

  /// Up to this rank the sizes are inline; above it, behind a pointer.
  static constexpr uint64_t kInlineRank = 5;
};

/// Finds the layout by running a few view operators on known tensors and searching for the known
/// values. Nothing if any of them is missing or ambiguous.
std::optional<Layout> calibrate(const Functions& functions);

}  // namespace gapscope::collector::torch
