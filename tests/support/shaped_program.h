// A made-up program whose tensors have shapes, on a CPU of 100 GFLOP/s and 10 GB/s or on an A100.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tests/support/program.h"
#include "trace/model/hardware.h"

namespace gapscope::test {

using Sizes = std::vector<int64_t>;

struct Array {
  Sizes sizes;
  std::string dtype = "float32";
  int32_t number = 0;
  int64_t producer = kUnknown;
  /// Its node in the graph for gradients.
  int64_t node = 0;
};

class ShapedProgram : public Program {
 public:
  explicit ShapedProgram(bool on_gpu = false) {
    has_device = on_gpu;
    trace.capture.source = "gapscope";
    trace.device_names[0] = "NVIDIA A100-SXM4-80GB";
    store_cpu_rates({"CPU", 1, 1e11, false, 1e10, 1e10, 1e10, 1e10, 0.5}, trace);
  }

  Array array(Sizes sizes, std::string dtype = "float32") {
    return {std::move(sizes), std::move(dtype), ++arrays_};
  }

  /// An operator. That for concatenating takes its inputs as one list.
  Array apply(std::string_view name, int32_t line, const std::vector<Array>& inputs, Sizes result,
              int64_t kernel_us, std::string_view attributes = "",
              const std::function<void()>& inside = {}) {
    const size_t event = around(EventKind::op, Role::none, name, line, [&] {
      spend(2, Activity::dispatcher, line);
      if (records_graph) spend(graph_us, Activity::autograd, line);
      if (inside) inside();
      has_device ? enqueue(line, kernel_us, kernel_name) : spend(kernel_us, Activity::kernel, line);
    });
    const bool is_list = name == "aten::cat";
    std::vector<std::string> shapes;
    std::vector<std::string> dtypes;
    for (const Array& input : inputs) {
      trace.tensor_edges.push_back({input.producer, static_cast<int64_t>(event),
                                    is_list ? 0 : static_cast<int32_t>(shapes.size()),
                                    input.number});
      shapes.push_back(fmt::format("[{}]", fmt::join(input.sizes, ",")));
      dtypes.push_back(fmt::format("\"{}\"", input.dtype));
    }
    const std::string all = fmt::format("[{}]", fmt::join(shapes, ","));
    trace.events[event].detail = trace.details.intern(
        {.shapes = trace.strings.intern(is_list ? "[" + all + "]" : all),
         .dtypes = trace.strings.intern(fmt::format("[{}]", fmt::join(dtypes, ","))),
         .output_shapes = trace.strings.intern(fmt::format("[[{}]]", fmt::join(result, ","))),
         .output_dtypes = trace.strings.intern(R"(["float32"])"),
         .attributes = trace.strings.intern(attributes)});
    trace.events[event].correlation = records_graph ? ++nodes_ : 0;
    return {std::move(result), "float32", ++arrays_, static_cast<int64_t>(event),
            trace.events[event].correlation};
  }

  Array product(int32_t line, const Array& left, const Array& right, int64_t kernel_us) {
    Sizes result = left.sizes;
    result.back() = right.sizes.back();
    return apply(result.size() == 3 ? "aten::bmm" : "aten::mm", line, {left, right}, result,
                 kernel_us);
  }

  /// The node of the backward pass that belongs to `result`.
  void backward_of(const Array& result, int32_t line, const std::function<void()>& body,
                   std::string_view node = "Backward0") {
    const bool recorded = std::exchange(records_graph, false);
    around(EventKind::op, Role::backward, "autograd::engine::evaluate_function: node", line, [&] {
      spend(1, Activity::autograd, line);
      trace
          .events[around(EventKind::op, Role::none, node, line,
                         [&] {
                           spend(1, Activity::autograd, line);
                           body();
                         })]
          .correlation = result.node;
    });
    records_graph = recorded;
  }

  void update(int32_t line, const std::function<void()>& body, std::string_view optimizer = "SGD") {
    const bool recorded = std::exchange(records_graph, false);
    around(EventKind::range, Role::optimizer_step, fmt::format("Optimizer.step#{}.step", optimizer),
           line, [&] {
             spend(1, Activity::framework_python, line);
             body();
           });
    records_graph = recorded;
  }

  /// What a probe notes of the program's set-up.
  void note(std::string_view name, int32_t line, std::string_view attributes) {
    describe(around(EventKind::range, Role::profiler, name, line, [] {}), attributes);
    spend(1, Activity::user_python, line);
  }

  /// Samples have this native function from now on.
  void run_under(std::string_view function) {
    native_stack =
        function.empty()
            ? StackId{}
            : trace.push_frame({}, trace.frames.intern({trace.strings.intern("libtorch_cpu.so"),
                                                        trace.strings.intern(function)}));
  }

  bool records_graph = false;
  int64_t graph_us = 0;
  std::string kernel_name = "ampere_sgemm_128x64_tn";

 private:
  int32_t arrays_ = 1 << 20;
  int64_t nodes_ = 0;
};

}  // namespace gapscope::test
