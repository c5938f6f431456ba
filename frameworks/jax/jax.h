// JAX, with the XLA in jaxlib.
#pragma once

#include "frameworks/interface/framework.h"

namespace gapscope::frameworks {

class Jax final : public Framework {
 public:
  [[nodiscard]] Signs signs_in(const Trace& trace) const override;
  [[nodiscard]] Role role_of(EventKind kind, std::string_view name) const override;
  void describe_operator(std::string_view name, OperatorTraits& traits) const override;
  [[nodiscard]] std::optional<NativeMeaning> meaning_of(
      const NativeFunction& function) const override;
  void describe_frame(const PythonFrame& frame, const PythonContext& caller,
                      PythonContext& context) const override;
  [[nodiscard]] std::span<const MemoryAdvice> memory_advice(
      std::string_view allocator) const override;
  [[nodiscard]] std::span<const Advice> advice() const override;
  [[nodiscard]] std::span<const Advice> remedies() const override;
  [[nodiscard]] std::span<const DebuggingSwitch> debugging_switches() const override;
  [[nodiscard]] Compiler compiler() const override;
  [[nodiscard]] Loading loading() const override;
};

}  // namespace gapscope::frameworks
