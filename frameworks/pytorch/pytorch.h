// PyTorch, with libtorch, torch.compile and the libraries that wrap its optimizers.
#pragma once

#include "frameworks/interface/framework.h"

namespace gapscope::frameworks {

class Pytorch final : public Framework {
 public:
  [[nodiscard]] Signs signs_in(const Trace& trace) const override;
  [[nodiscard]] Role role_of(EventKind kind, std::string_view name) const override;
  void describe_operator(std::string_view name, OperatorTraits& traits) const override;
  [[nodiscard]] std::optional<ProductCost> product_cost(
      std::string_view name, std::span<const TensorShape> inputs,
      std::span<const TensorShape> outputs) const override;
  [[nodiscard]] bool spans_collective(std::string_view name) const override;
  [[nodiscard]] std::optional<NativeMeaning> meaning_of(
      const NativeFunction& function) const override;
  void describe_frame(const PythonFrame& frame, const PythonContext& caller,
                      PythonContext& context) const override;
  [[nodiscard]] std::string optimizer_of(std::string_view step) const override;
  [[nodiscard]] bool owns_loader(std::string_view request,
                                 bool has_worker_processes) const override;
  [[nodiscard]] std::optional<bool> loader_has_workers(std::string_view request) const override;
  [[nodiscard]] bool is_compile_worker(std::string_view command) const override;
  [[nodiscard]] bool fits_advice(const Trace& trace) const override;
  [[nodiscard]] std::span<const MemoryAdvice> memory_advice(
      std::string_view allocator) const override;
  [[nodiscard]] std::span<const Advice> advice() const override;
  [[nodiscard]] std::span<const Advice> remedies() const override;
  [[nodiscard]] Situation situation_under(FindingKind kind, std::string_view file,
                                          std::string_view function) const override;
  [[nodiscard]] bool implements(OperatorUse use, std::string_view function) const override;
  [[nodiscard]] std::span<const DebuggingSwitch> debugging_switches() const override;
  [[nodiscard]] TailoredAdvice sparse_gradient_advice(const Trace& trace, const OptimizerUse& use,
                                                      bool is_clipped) const override;
  [[nodiscard]] Compiler compiler() const override;
  [[nodiscard]] LoaderChange loader_change(const LoaderUse& loader) const override;
  [[nodiscard]] std::optional<OptimizerChange> optimizer_change(
      const Trace& trace, const OptimizerUse& use) const override;
  [[nodiscard]] std::string capture_condition(const Trace& trace,
                                              const OptimizerUse& use) const override;
};

}  // namespace gapscope::frameworks
