// Writes the trace of a made-up program by running it: the host's clock advances call by call, and
// kernels queue on one stream. Times are in microseconds.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "analyzers/analyze.h"
#include "render/sections/findings.h"
#include "tests/support/scene.h"

namespace gapscope::test {

using namespace analyzers;

struct Tensor {
  int64_t elements = 4;
  std::string dtype = "float32";
  int32_t number = 0;
  int64_t producer = kUnknown;
};

class Program : public Scene {
 public:
  static constexpr int64_t kCallUs = 4;
  static constexpr int64_t kLatencyUs = 6;

  /// A tensor from before the steps.
  Tensor old(int64_t elements, std::string dtype = "float32") {
    return {elements, std::move(dtype), ++tensors_};
  }

  void spend(int64_t duration_us, Activity activity, int32_t line) {
    const bool is_blocked = category_of(activity) == Category::wait;
    for (now_us += duration_us; next_sample_us_ < now_us; next_sample_us_ += kSampleEveryUs) {
      sample(next_sample_us_, activity, line, is_blocked);
      trace.samples.back().native_stack = native_stack;
    }
    cpu_us_ += is_blocked ? 0 : duration_us;
  }

  /// An event around what `body` does.
  size_t around(EventKind kind, Role role, std::string_view name, int32_t line,
                const std::function<void()>& body) {
    const int64_t start_us = now_us;
    body();
    host(kind, name, start_us, now_us - start_us, line).label = trace.label(kind, role, name);
    return trace.events.size() - 1;
  }

  /// An operator whose output is like its first input. Its kernel runs on the device if there is
  /// one.
  Tensor run(std::string_view name, int32_t line, const std::vector<Tensor>& inputs,
             int64_t kernel_us = 0, const std::function<void()>& inside = {}) {
    const size_t event = around(EventKind::op, Role::none, name, line, [&] {
      spend(kCallUs, Activity::dispatcher, line);
      if (inside) inside();
      if (has_device && kernel_us > 0) enqueue(line, kernel_us, name);
      if (!has_device) spend(kernel_us, Activity::kernel, line);
    });
    std::vector<std::string> shapes;
    std::vector<std::string> dtypes;
    for (const Tensor& input : inputs) {
      trace.tensor_edges.push_back({input.producer, static_cast<int64_t>(event),
                                    static_cast<int32_t>(shapes.size()), input.number});
      shapes.push_back(fmt::format("[{}]", input.elements));
      dtypes.push_back(fmt::format("\"{}\"", input.dtype));
    }
    trace.events[event].detail = trace.details.intern(
        {.shapes = trace.strings.intern(fmt::format("[{}]", fmt::join(shapes, ","))),
         .dtypes = trace.strings.intern(fmt::format("[{}]", fmt::join(dtypes, ",")))});
    return {inputs.front().elements, inputs.front().dtype, ++tensors_, static_cast<int64_t>(event)};
  }

  void matmul(int32_t line, int64_t kernel_us) { run("aten::mm", line, {old(1 << 20)}, kernel_us); }

  void describe(size_t event, std::string_view attributes, int64_t bytes = kUnknown) {
    trace.events[event].detail =
        trace.details.intern({.bytes = bytes, .attributes = trace.strings.intern(attributes)});
  }

  void enqueue(int32_t line, int64_t kernel_us, std::string_view name = "gemm") {
    const int64_t correlation = call("cudaLaunchKernel", now_us, kCallUs, line);
    spend(kCallUs, Activity::launch, line);
    kernel(correlation, queue(kernel_us), kernel_us, 7, name);
  }

  void synchronize(int32_t line) {
    const int64_t blocked_us = std::max(device_us_, now_us) + 1 - now_us;
    call("cudaStreamSynchronize", now_us, blocked_us, line);
    spend(blocked_us, Activity::launch, line);
  }

  /// A copy that the host waits for.
  void move(int32_t line, CopyDirection direction, int64_t bytes, int64_t copy_us,
            HostMemory memory = HostMemory::pageable) {
    const int64_t correlation = call("cudaMemcpyAsync", now_us, kCallUs, line);
    spend(kCallUs, Activity::launch, line);
    copy(correlation, queue(copy_us), copy_us, direction, bytes);
    trace.events.back().detail =
        trace.details.intern({.bytes = bytes, .direction = direction, .host_memory = memory});
    synchronize(line);
  }

  void repeat(int steps, const std::function<void()>& step) {
    clock(now_us, cpu_us_);
    for (int number = 0; number < steps; ++number)
      around(EventKind::range, Role::profiler_step, "ProfilerStep", 0, step);
    clock(now_us, cpu_us_);
  }

  Report report_on(const std::function<void()>& step) {
    repeat(12, step);
    return analyze(trace);
  }

  bool has_device = false;
  int64_t now_us = 0;
  StackId native_stack{};

 private:
  static constexpr int64_t kSampleEveryUs = 7;

  /// Returns when the work starts.
  int64_t queue(int64_t duration_us) {
    const int64_t start_us = std::max(device_us_ + 1, now_us + kLatencyUs);
    device_us_ = start_us + duration_us;
    return start_us;
  }

  int32_t tensors_ = 0;
  int64_t next_sample_us_ = 0;
  int64_t cpu_us_ = 0;
  int64_t device_us_ = 0;
};

}  // namespace gapscope::test
