// All that gapscope knows of particular frameworks and libraries, so that no analyzer names one.
//
// Each framework has a folder, with a class that answers the questions of interface/framework.h,
// and an entry in the table in frameworks.cpp. devices/ knows the runtimes and kernels under all.
//
// A program may mix frameworks, so what a name or a frame means is asked of each in turn, once, and
// the caller keeps the answer. Prices and advice come from the one that computes. For a PyTorch
// loader that feeds JAX:
//
//   "enumerate(DataLoader)#..."  -> PyTorch: the role is data_loading, and the loader is mine
//   a frame in jax/_src/         -> JAX: I compute, so compiled calls are cheap, and do not fork me
//   the advice on that loader    -> PyTorch: more num_workers, with multiprocessing_context="spawn"
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "frameworks/interface/framework.h"
#include "trace/model/trace.h"

namespace gapscope::frameworks {

/// What is recorded although it uses no framework, as it stands in a sentence.
constexpr std::string_view kProgramsWithoutFramework = "plain Python or NumPy";

std::span<const Framework* const> all_frameworks();

/// One that gives the default answer to each question.
const Framework& unknown_framework();

/// The one that computes: that with the surest sign in the trace, or the unknown one.
const Framework& framework_of(const Trace& trace);

/// Empty if the framework has no advice of its own for that.
std::string_view advice_of(const Framework& framework, FindingKind kind, Situation situation);

/// Empty if only a person can make the change.
std::string_view remedy_of(const Framework& framework, FindingKind kind, Situation situation);

/// In the terms of the framework that a memory log names, or else in general ones.
std::string_view memory_advice(std::string_view framework, MemoryFindingKind kind);

Role role_of(EventKind kind, std::string_view name);

/// A label whose role is told from its name.
inline LabelId label_in(Trace& trace, EventKind kind, std::string_view name) {
  return trace.label(kind, name, role_of);
}

/// It searches tables of names, so keep the answer for each label.
OperatorTraits traits_of_operator(std::string_view name);

/// The context of `frame`, from that of the frame which called it.
PythonContext context_of(const PythonFrame& frame, const PythonContext& caller);

// Each of these has the answer of the first framework that knows; see Framework.
std::optional<ProductCost> product_cost_of(std::string_view name,
                                           std::span<const TensorShape> inputs,
                                           std::span<const TensorShape> outputs);
std::string optimizer_of(std::string_view step);
const Framework* owner_of_loader(std::string_view request, bool has_worker_processes);
std::optional<bool> loader_has_workers(std::string_view request);
bool is_compile_worker(std::string_view command);

/// Whether a graph break's reason is that the function was compiled too often.
bool is_recompile_limit(std::string_view reason);

}  // namespace gapscope::frameworks
