// What the stand-in driver offers to the stand-in libcupti and to test programs. The two imitate
// NVIDIA's protocol, and say nothing about a GPU's speed, locks or teardown.
#pragma once

#include <cupti_activity.h>

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace stand_in {

/// Whether STAND_IN_FAULT names this fault.
bool has_fault(std::string_view name);

/// Ends the process, with a message and exit code 97, unless the rule holds.
void require(bool holds, const char* rule);

/// Loads the library that CUDA_INJECTION64_PATH names, once, as cuInit does.
void initialize();
/// Whether `initialize` has begun in this very process.
bool is_initialized_here();
/// Whether this thread is inside it.
bool is_initializing();

/// CUPTI's clock: the wall clock, plus what `set_clock_by` has added.
uint64_t now_ns();
void set_clock_by(int64_t ns);

/// Numbers functions as they are first named. Names that start with "cuda" are the runtime's.
CUpti_CallbackId function_id(std::string_view name);
CUpti_CallbackDomain domain_of(std::string_view name);
const char* function_name(CUpti_CallbackDomain domain, CUpti_CallbackId id);

/// Tells the name of the kernel that a launch will pass as `function`.
void register_kernel(const void* function, const char* name);

/// The driver's view of libcupti.
class Tool {
 public:
  virtual ~Tool() = default;
  virtual void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const CUpti_CallbackData& call) = 0;
  /// The record is unfinished until `finished_ns`, on the monotonic clock.
  virtual void on_record(std::span<const std::byte> record, int64_t finished_ns) = 0;
  /// Tells the client of a fatal error, and shuts down with the buffers that it has.
  virtual void fail(const char* message) = 0;
  /// What it adds to a launch, as a share of the most that it ever does.
  virtual double burden() = 0;
  /// Returns once the client has read every record so far.
  virtual void wait_until_read() = 0;
};
Tool*& tool();

template <typename Record>
void emit(const Record& record, int64_t finished_ns = 0) {
  if (tool() != nullptr) tool()->on_record(std::as_bytes(std::span(&record, 1)), finished_ns);
}

}  // namespace stand_in
#pragma GCC visibility pop
