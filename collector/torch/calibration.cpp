#include <pthread.h>

#include <algorithm>
#include <string_view>

#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"
#include "collector/torch/abi.h"
#include "trace/spool/host.h"

namespace gapscope::collector::torch {
namespace {

constexpr size_t kRecordFunctionBytes = 512;
constexpr size_t kTensorImplBytes = 256;
constexpr size_t kListBytes = 64;
constexpr int64_t kSequenceNumber = 0x7a69;
constexpr int32_t kFloat64 = 7;
constexpr int32_t kBFloat16 = 15;
constexpr int32_t kInt64 = 4;

/// A tensor is a pointer to its TensorImpl; the C interface hands out pointers to tensors.
using Tensor = uintptr_t;

struct Operators {
  int32_t (*empty_strided)(int64_t rank, const int64_t* sizes, const int64_t* strides,
                           int32_t scalar_type, int32_t device_type, int32_t device, Tensor** out);
  OwningPointer (*alias)(const Tensor*);
  std::array<void*, 3> (*broadcast_tensors)(const Tensor* tensors, size_t count);
  int64_t (*next_sequence_number)();
  void* undefined_tensor;
};

template <typename Matches>
std::optional<size_t> only_offset(size_t bytes, size_t step, const Matches& matches) {
  std::optional<size_t> found;
  for (size_t offset = 0; offset < bytes; offset += step) {
    if (!matches(offset)) continue;
    if (found) return {};
    found = offset;
  }
  return found;
}

/// Later matches may lie past the object's end, in whatever follows it.
template <typename Matches>
std::optional<size_t> first_offset(size_t bytes, const Matches& matches) {
  for (size_t offset = 0; offset < bytes; offset += 8) {
    if (matches(offset)) return offset;
  }
  return {};
}

uintptr_t word(uintptr_t address) { return safe_read<uintptr_t>(address).value_or(0); }

/// Whether a vector at `address` holds exactly `count` values.
bool is_vector_of(uintptr_t address, size_t count) {
  return word(address) != 0 && word(address + 8) - word(address) == count * sizeof(Value);
}

/// The tensors and results are leaked: a few hundred bytes, and freeing them needs more of the ABI.
class Calibration {
 public:
  explicit Calibration(const Functions& functions) : functions_(functions) { running = this; }

  void run() {
    if (!find_operators() || !make_tensors()) return;
    while (operators_.next_sequence_number() < kSequenceNumber - 1) {
    }
    Callback observer{on_start, on_end, 1, {}, true, true};
    CallbackHandle handle = functions_.add_thread_local_callback(observer.in({Scope::function}));
    alias_ = address_of(operators_.alias(tensors_.data()).pointer);
    const std::array<Tensor, 2> twice = {tensors_[0], tensors_[0]};
    operators_.broadcast_tensors(twice.data(), twice.size());
    functions_.remove_callback(handle);

    const int64_t unobserved_ns = time_one_operator();
    observer.start = [](const RecordFunction*) { return OwningPointer(); };
    observer.end = [](const RecordFunction*, void*) {};
    handle = functions_.add_thread_local_callback(observer);
    observing_ns_ = time_one_operator() - unobserved_ns;
    functions_.remove_callback(handle);
  }

  [[nodiscard]] std::optional<Layout> result() const {
    if (!sequence_number_ || !inputs_ || !outputs_ || !list_items_) return {};
    const auto rank = first_offset(kTensorImplBytes, [&](size_t at) {
      const auto small = safe_read<std::array<int64_t, 4>>(tensors_[0] + at);
      const auto large = safe_read<std::array<int64_t, 6>>(word(tensors_[2] + at + 8));
      return small == std::array<int64_t, 4>{3, 3, 5, 7} && word(tensors_[2] + at) == 6 &&
             large == kLargeSizes;
    });
    const auto scalar_type = only_offset(kTensorImplBytes, 2, [&](size_t at) {
      return safe_read<uint16_t>(tensors_[0] + at) == kFloat64 &&
             safe_read<uint16_t>(tensors_[1] + at) == kBFloat16 &&
             safe_read<uint16_t>(tensors_[2] + at) == kInt64;
    });
    // A view shares it with its base, and another tensor has its own of the same class.
    const auto storage = first_offset(kTensorImplBytes, [&](size_t at) {
      const uintptr_t own = word(tensors_[0] + at);
      const uintptr_t other = word(tensors_[1] + at);
      return own == word(alias_ + at) && own != other && word(own) != 0 && word(own) == word(other);
    });
    if (!rank || !scalar_type) return {};
    const size_t strides = *rank + 8 * (1 + Layout::kInlineRank);
    const bool has_strides = safe_read<std::array<int64_t, 3>>(tensors_[0] + strides) ==
                             std::array<int64_t, 3>{35, 7, 1};
    return Layout{*sequence_number_,
                  *inputs_,
                  *outputs_,
                  *rank,
                  has_strides ? strides : 0,
                  *scalar_type,
                  storage.value_or(0),
                  *list_items_,
                  tensor_tag_,
                  list_tag_,
                  address_of(operators_.undefined_tensor),
                  observing_ns_};
  }

 private:
  static constexpr std::array<int64_t, 6> kLargeSizes = {2, 1, 3, 1, 2, 1};
  static inline Calibration* running = nullptr;

  bool find_operators() {
    const auto find = [&](const char* name, auto& target) {
      return find_symbol(functions_.library, name, target);
    };
    return find("aoti_torch_empty_strided", operators_.empty_strided) &&
           find("_ZN2at4_ops5alias4callERKNS_6TensorE", operators_.alias) &&
           find("_ZN2at4_ops17broadcast_tensors4callEN3c108ArrayRefINS_6TensorEEE",
                operators_.broadcast_tensors) &&
           find("_ZN2at15sequence_number17get_and_incrementEv", operators_.next_sequence_number) &&
           find("_ZN3c1019UndefinedTensorImpl10_singletonE", operators_.undefined_tensor);
  }

  bool make_tensors() {
    const std::array<int64_t, 3> sizes = {3, 5, 7};
    const std::array<int64_t, 6> strides = {35, 7, 1, 1, 1, 1};
    const auto make = [&](int64_t rank, const int64_t* of_sizes, int32_t type, Tensor& tensor) {
      Tensor* made = nullptr;
      if (operators_.empty_strided(rank, of_sizes, strides.data(), type, 0, 0, &made) != 0) {
        return false;
      }
      tensor = *made;
      return true;
    };
    return make(3, sizes.data(), kFloat64, tensors_[0]) &&
           make(3, sizes.data(), kBFloat16, tensors_[1]) &&
           make(6, kLargeSizes.data(), kInt64, tensors_[2]);
  }

  [[nodiscard]] int64_t time_one_operator() const {
    constexpr int kCalls = 32;
    int64_t best_ns = INT64_MAX;
    for (int round = 0; round < 4; ++round) {
      const int64_t start_ns = spool::now_ns();
      for (int call = 0; call < kCalls; ++call) operators_.alias(tensors_.data());
      best_ns = std::min(best_ns, spool::now_ns() - start_ns);
    }
    return best_ns / kCalls;
  }

  static OwningPointer on_start(const RecordFunction* function) {
    const std::string_view name = running->functions_.name(function);
    if (name == "aten::alias") running->find_inputs(address_of(function));
    if (name == "aten::broadcast_tensors") running->find_list(address_of(function));
    return {};
  }

  static void on_end(const RecordFunction* function, void* /*context*/) {
    if (running->functions_.name(function) == std::string_view("aten::alias")) {
      running->find_outputs(address_of(function));
    }
  }

  void find_inputs(uintptr_t function) {
    inputs_ = first_offset(kRecordFunctionBytes, [&](size_t at) {
      return word(function + at + 8) == 1 && word(word(function + at)) == tensors_[0];
    });
    if (!inputs_) return;
    tensor_tag_ = direct_read<Value>(word(function + *inputs_)).tag;
    sequence_number_ = first_offset(
        kRecordFunctionBytes, [&](size_t at) { return word(function + at) == kSequenceNumber; });
  }

  void find_outputs(uintptr_t function) {
    if (!inputs_) return;
    const auto after_inputs = first_offset(kRecordFunctionBytes - *inputs_, [&](size_t at) {
      const uintptr_t vector = function + *inputs_ + at;
      const auto value = safe_read<Value>(word(vector));
      return is_vector_of(vector, 1) && value && value->tag == tensor_tag_ &&
             word(value->payload) == word(tensors_[0]);  // the same virtual table
    });
    if (after_inputs) outputs_ = *inputs_ + *after_inputs;
  }

  void find_list(uintptr_t function) {
    const auto list = inputs_ ? safe_read<Value>(word(function + *inputs_)) : std::nullopt;
    if (!list) return;
    list_tag_ = list->tag;
    list_items_ = first_offset(kListBytes, [&](size_t at) {
      return is_vector_of(list->payload + at, 2) && word(word(list->payload + at)) == tensors_[0];
    });
  }

  Functions functions_;
  Operators operators_{};
  std::array<Tensor, 3> tensors_{};
  Tensor alias_ = 0;  // of the first
  std::optional<size_t> sequence_number_;
  std::optional<size_t> inputs_;
  std::optional<size_t> outputs_;
  std::optional<size_t> list_items_;
  uint32_t tensor_tag_ = 0;
  uint32_t list_tag_ = 0;
  int64_t observing_ns_ = 0;
};

}  // namespace

// On a thread of its own, whose sequence numbers, modes and callbacks are not the program's.
std::optional<Layout> calibrate(const Functions& functions) {
  Calibration calibration(functions);
  const auto run = [](void* self) -> void* {
    static_cast<Calibration*>(self)->run();
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, &calibration) != 0) return {};
  pthread_join(thread, nullptr);
  return calibration.result();
}

}  // namespace gapscope::collector::torch
