#include "collector/julia/matrix_products.h"

#include <string>
#include <utility>

#include "collector/arch/arch.h"
#include "collector/core/monitor.h"
#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"
#include "collector/julia/frames.h"
#include "trace/spool/host.h"
#include "trace/spool/julia_records.h"

namespace gapscope::collector::julia {
namespace {

constexpr size_t kMostCallers = 48;

/// Fortran passes everything by address, and then the length of each text.
using Address = const void*;
using Size = const int64_t*;

struct Routine {
  const char* name;
  uint32_t element_bytes;
  std::atomic<void*> hosts{nullptr};
  /// Where its trampoline looks for the function to jump to.
  std::atomic<void*>* slot = nullptr;
};

constinit Routine sgemm{"sgemm_", 4};
constinit Routine dgemm{"dgemm_", 8};
constinit Routine sgemv{"sgemv_", 4};
constinit Routine dgemv{"dgemv_", 8};

[[gnu::noinline]] void record(Thread& thread, spool::JuliaProductRecord product, uintptr_t frame) {
  product.end_ns = spool::now_ns();
  std::array<uint64_t, kMostCallers> callers;
  product.callers = static_cast<uint32_t>(read_callers(thread, frame, callers));
  thread.cost.add_event();
  thread.events.append(product, std::string_view(reinterpret_cast<const char*>(callers.data()),
                                                 product.callers * sizeof(uint64_t)));
}

template <typename... Arguments>
[[gnu::always_inline]] inline void call(const Routine& routine, std::array<int64_t, 3> sizes,
                                        Arguments... arguments) {
  const auto hosts = reinterpret_cast<void (*)(Arguments...)>(routine.hosts.load());
  Thread* thread = this_thread();
  if (thread == nullptr) return hosts(arguments...);
  thread->operators.add(1);
  const uintptr_t frame = address_of(__builtin_frame_address(0));
  const int64_t start_ns = window_is_open.load(std::memory_order_relaxed) ? spool::now_ns() : 0;
  thread->hook_frame.store(frame, std::memory_order_relaxed);
  hosts(arguments...);
  if (start_ns != 0) {
    record(*thread,
           {.time_ns = start_ns,
            .rows = sizes[0],
            .inner = sizes[1],
            .columns = sizes[2],
            .element_bytes = routine.element_bytes},
           frame);
  }
  // Last, or a tail call would give up the frame that `record` reads.
  thread->hook_frame.store(0, std::memory_order_relaxed);
}

std::array<int64_t, 3> vector_product_sizes(const char* transposed, Size m, Size n) {
  return *transposed == 'N' || *transposed == 'n' ? std::array<int64_t, 3>{*m, *n, 1}
                                                  : std::array<int64_t, 3>{*n, *m, 1};
}

}  // namespace

// By their prefix the recorder knows that time under these is the host's, not ours.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GAPSCOPE_PRODUCT_HOOKS(gemm, gemv)                                                        \
  extern "C" [[gnu::visibility("default")]] void gapscope_calling_##gemm(                         \
      Address turns_a, Address turns_b, Size m, Size n, Size k, Address alpha, Address a,         \
      Size a_stride, Address b, Size b_stride, Address beta, Address c, Size c_stride,            \
      size_t first_length, size_t second_length) {                                                \
    call(gemm, {*m, *k, *n}, turns_a, turns_b, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, \
         c_stride, first_length, second_length);                                                  \
  }                                                                                               \
  extern "C" [[gnu::visibility("default")]] void gapscope_calling_##gemv(                         \
      const char* turns_a, Size m, Size n, Address alpha, Address a, Size a_stride, Address x,    \
      Size x_stride, Address beta, Address y, Size y_stride, size_t length) {                     \
    call(gemv, vector_product_sizes(turns_a, m, n), turns_a, m, n, alpha, a, a_stride, x,         \
         x_stride, beta, y, y_stride, length);                                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)
GAPSCOPE_PRODUCT_HOOKS(sgemm, sgemv)
GAPSCOPE_PRODUCT_HOOKS(dgemm, dgemv)

namespace {

/// The library's own way to change a slot edits lists that Julia may be freeing on another thread.
std::atomic<void*>* slot_of(const void* trampoline, const void* expected) {
  std::array<uint8_t, arch::kTrampolineBytes> code{};
  if (safe_copy(address_of(trampoline), code.data(), code.size()) != code.size()) return nullptr;
  const std::optional<uintptr_t> slot = arch::slot_loaded_by(code, address_of(trampoline));
  if (!slot || *slot % sizeof(void*) != 0 || safe_read<uintptr_t>(*slot) != address_of(expected)) {
    return nullptr;
  }
  return static_cast<std::atomic<void*>*>(memory_at(*slot, 0).iov_base);
}

class Trampolines {
 public:
  /// False until the library is loaded.
  bool find() {
    if (library_ == nullptr &&
        std::exchange(loads_, library_loads.load()) != library_loads.load()) {
      library_ = loaded_library("libblastrampoline.so");
      if (library_ != nullptr) find_symbol(library_, "lbt_get_forward", get_forward_);
    }
    return library_ != nullptr;
  }

  /// False if the routine's trampoline is not as expected.
  bool hook(Routine& routine, void* ours) {
    constexpr int32_t kWideIntegers = 64;  // LBT_INTERFACE_ILP64
    constexpr int32_t kPlain = 0;          // LBT_F2C_PLAIN
    if (routine.slot == nullptr) {
      const void* trampoline = nullptr;
      if (get_forward_ == nullptr ||
          !find_symbol(library_, (std::string(routine.name) + "64_").c_str(), trampoline)) {
        return false;
      }
      const void* hosts = get_forward_(routine.name, kWideIntegers, kPlain);
      if (hosts == nullptr) return true;  // Julia has chosen no BLAS yet
      routine.slot = slot_of(trampoline, hosts);
      if (routine.slot == nullptr)
        return get_forward_(routine.name, kWideIntegers, kPlain) != hosts;
    }
    void* hosts = routine.slot->load();
    if (hosts == ours || hosts == nullptr) return true;
    routine.hosts.store(hosts);
    routine.slot->compare_exchange_strong(hosts, ours);
    return true;
  }

 private:
  uint64_t loads_ = 0;
  void* library_ = nullptr;
  const void* (*get_forward_)(const char*, int32_t, int32_t) = nullptr;
};

}  // namespace

const char* watch_products() {
  static constinit Trampolines trampolines;
  static bool works = true;
  if (!works || !trampolines.find()) return nullptr;
  works = trampolines.hook(sgemm, reinterpret_cast<void*>(gapscope_calling_sgemm)) &&
          trampolines.hook(dgemm, reinterpret_cast<void*>(gapscope_calling_dgemm)) &&
          trampolines.hook(sgemv, reinterpret_cast<void*>(gapscope_calling_sgemv)) &&
          trampolines.hook(dgemv, reinterpret_cast<void*>(gapscope_calling_dgemv));
  return works ? nullptr
               : "this Julia does not call BLAS as expected, so matrix products have no lines and "
                 "give no steps";
}

}  // namespace gapscope::collector::julia
