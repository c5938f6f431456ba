#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "frameworks/interface/advice.h"
#include "frameworks/interface/compiler.h"
#include "frameworks/interface/debugging_switch.h"
#include "frameworks/interface/frames.h"
#include "frameworks/interface/loader.h"
#include "frameworks/interface/memory_advice.h"
#include "frameworks/interface/operator.h"
#include "frameworks/interface/optimizer.h"
#include "frameworks/interface/product.h"
#include "frameworks/interface/signs.h"
#include "trace/model/shapes.h"

namespace gapscope::frameworks {

/// The questions that are put to a framework. Each has the answer of one about which nothing is
/// known, so a new framework overrides only what it has. None is asked for each event.
class Framework {
 public:
  virtual ~Framework() = default;

  // A program may mix frameworks, so these are put to all. Each speaks only of what is its own.

  [[nodiscard]] virtual Signs signs_in(const Trace& /*trace*/) const { return {}; }

  [[nodiscard]] virtual Role role_of(EventKind /*kind*/, std::string_view /*name*/) const {
    return Role::none;
  }

  /// Adds to what the frameworks before it in the table have said, or corrects that.
  virtual void describe_operator(std::string_view /*name*/, OperatorTraits& /*traits*/) const {}

  /// Nothing unless the operator has a formula and the shapes suffice. `outputs` may be empty, or a
  /// guess, which it checks.
  [[nodiscard]] virtual std::optional<ProductCost> product_cost(
      std::string_view /*name*/, std::span<const TensorShape> /*inputs*/,
      std::span<const TensorShape> /*outputs*/) const {
    return {};
  }

  /// Whether a host event of this name lasts as long as its collective, and is not just its launch.
  [[nodiscard]] virtual bool spans_collective(std::string_view /*name*/) const { return false; }

  /// Nothing unless the function lies in one of its libraries.
  [[nodiscard]] virtual std::optional<NativeMeaning> meaning_of(
      const NativeFunction& /*function*/) const {
    return {};
  }

  /// Adds to `context`, which is that of `frame` as far as it is known yet.
  virtual void describe_frame(const PythonFrame& /*frame*/, const PythonContext& /*caller*/,
                              PythonContext& /*context*/) const {}

  /// The class of the optimizer whose step has this name, or an empty text.
  [[nodiscard]] virtual std::string optimizer_of(std::string_view /*step*/) const { return ""; }

  /// Whether a loader is its own, by the name of its request for a batch, which may be empty.
  [[nodiscard]] virtual bool owns_loader(std::string_view /*request*/,
                                         bool /*has_worker_processes*/) const {
    return false;
  }

  /// Nothing unless the name of the request tells.
  [[nodiscard]] virtual std::optional<bool> loader_has_workers(std::string_view /*request*/) const {
    return {};
  }

  /// Whether a worker process with this command line compiles, and so loads no data.
  [[nodiscard]] virtual bool is_compile_worker(std::string_view /*command*/) const { return false; }

  /// Empty unless a memory log with that `framework` is its own.
  [[nodiscard]] virtual std::span<const MemoryAdvice> memory_advice(
      std::string_view /*allocator*/) const {
    return {};
  }

  // These are put to the one framework that computes.

  /// Whether the program is written in the language that the advice speaks.
  [[nodiscard]] virtual bool fits_advice(const Trace& /*trace*/) const { return true; }

  /// Where it has none, the finder's general advice serves.
  [[nodiscard]] virtual std::span<const Advice> advice() const { return {}; }

  /// The changes that need no person, each as a short phrase.
  [[nodiscard]] virtual std::span<const Advice> remedies() const { return {}; }

  /// What it means for the advice if the code runs under this function of a library.
  [[nodiscard]] virtual Situation situation_under(FindingKind /*kind*/, std::string_view /*file*/,
                                                  std::string_view /*function*/) const {
    return Situation::usual;
  }

  /// Whether a native function runs operators of that use.
  [[nodiscard]] virtual bool implements(OperatorUse /*use*/, std::string_view /*function*/) const {
    return false;
  }

  [[nodiscard]] virtual std::span<const DebuggingSwitch> debugging_switches() const { return {}; }

  /// What to do about the dense gradient of a large table.
  [[nodiscard]] virtual TailoredAdvice sparse_gradient_advice(const Trace& /*trace*/,
                                                              const OptimizerUse& /*use*/,
                                                              bool /*is_clipped*/) const {
    return {};
  }

  [[nodiscard]] virtual Compiler compiler() const { return {}; }
  [[nodiscard]] virtual Loading loading() const { return {}; }

  /// What to do about a loader that holds the steps up. It is put to the loader's owner, if any.
  [[nodiscard]] virtual LoaderChange loader_change(const LoaderUse& /*loader*/) const { return {}; }

  /// What to do about an optimizer that updates one parameter at a time; nothing if nothing helps.
  [[nodiscard]] virtual std::optional<OptimizerChange> optimizer_change(
      const Trace& /*trace*/, const OptimizerUse& /*use*/) const {
    return OptimizerChange{.fuses = true};
  }

  /// What must hold for the optimizer's step to be captured in a CUDA graph, or an empty text.
  [[nodiscard]] virtual std::string capture_condition(const Trace& /*trace*/,
                                                      const OptimizerUse& /*use*/) const {
    return "";
  }
};

}  // namespace gapscope::frameworks
