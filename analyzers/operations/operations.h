// The operators that the program itself called, in a bounded sample of its steady steps. They give
// a step's structure; how long each part takes over the whole run is the ledger's to say.
//
// Each outermost operator becomes one operation, with the kernels that were launched inside it, its
// pass, the sizes of its tensors and, where the trace has edges, the operations that made them.
//
//   events       [ linear [t] [addmm [launch]] ]  [ relu [launch] ]
//   operations   0: a product, one kernel         1: pointwise, one kernel, reads from 0
//
// chains.h finds those that could be fused, and savings.h carries a verdict on them over to the
// run.
#pragma once

#include <map>
#include <span>
#include <string>

#include "analyzers/device/rank.h"
#include "analyzers/operations/details.h"
#include "analyzers/timeline/line_key.h"
#include "frameworks/interface/operator.h"

namespace gapscope::analyzers {

using frameworks::OperatorClass;
using frameworks::OperatorUse;

/// A position in `Operations::all`.
using OperationIndex = uint32_t;
constexpr OperationIndex kNoOperation = UINT32_MAX;

enum class Phase { forward, backward, optimizer, loading };

struct Input {
  /// What computed the tensor, looking through views.
  OperationIndex producer = kNoOperation;
  /// Equal for reads of the same contents.
  int32_t tensor = 0;
  double bytes = 0;
  /// Nothing in the window wrote it, so it is older.
  bool is_old = false;
};

/// An outermost operator, a call of compiled code, or a kernel launched outside any of them.
struct Operation {
  EventIndex event = kNoEvent;
  /// That event, and all inside it.
  std::span<const EventIndex> events;
  Interval at;  // on the host
  CallSite call_site;
  LineKey line_key;
  LabelId label{};
  DetailId detail{};
  /// What its name says.
  frameworks::OperatorTraits traits;
  /// That of its name or, failing that, of the first product or dense gradient inside it.
  OperatorUse use{};
  /// Its class, corrected by what it was seen to do.
  OperatorClass type{};
  Phase phase{};
  /// The innermost call of an optimizer's step around it. It may run in that step's closure.
  EventIndex optimizer_step = kNoEvent;
  bool is_compiled = false;
  /// It runs an executable, compiled by the user or for this one operator, and need not wait for
  /// it.
  bool is_dispatch = false;
  /// Numbers the sampled steps; it skips one where two are not consecutive.
  uint32_t step = 0;
  int32_t nested_operators = 0;
  /// Ties a forward operator to those of its backward pass; 0 for none.
  int64_t correlation = 0;
  /// In the backward pass: what it is the gradient of, if that is in the sample.
  OperationIndex forward = kNoOperation;
  /// In the backward pass: it puts a gradient into its parameter.
  bool stores_gradient = false;
  /// In the forward pass: it adds to the graph for gradients, and the sample has a backward
  /// operation of it.
  bool extends_graph = false;
  bool has_backward = false;
  const Signature* signature = nullptr;
  std::vector<Input> inputs;
  /// Those that read its result, views apart.
  std::vector<OperationIndex> consumers;
  /// On a GPU.
  std::vector<WorkIndex> work;
  /// Like operations have one call site, name and signature. How many its step has, the one before
  /// it there, and their median duration over the sample.
  int32_t repeats = 1;
  OperationIndex previous_like = kNoOperation;
  int64_t typical_ns = 0;
  /// The work that it launched, or without any its typical time beyond the cost of calling it.
  int64_t kernel_ns = 0;

  [[nodiscard]] bool on_device() const { return !work.empty(); }
  [[nodiscard]] bool computes() const {
    return type != OperatorClass::view && type != OperatorClass::allocation &&
           type != OperatorClass::intake;
  }
};

/// An operator's name, or the readable one of a kernel.
std::string shown_name(const Trace& trace, const Operation& op);

/// All or a part of `whole`, which is one step or else the steady state.
struct SampledStretch {
  Interval at;
  Interval whole;
  int64_t steps_in_whole = 1;
};

struct Operations {
  explicit Operations(const Rank& rank);
  Operations(const Operations&) = delete;  // they point at their signatures
  Operations& operator=(const Operations&) = delete;

  [[nodiscard]] double per_step(size_t count) const { return static_cast<double>(count) / steps; }
  [[nodiscard]] double per_call(size_t count) const { return per_step(count) * rounds; }

  /// By start.
  std::vector<Operation> all;
  /// How many steps they cover; a fraction if no window holds a whole one.
  double steps = 1;
  bool has_whole_steps = false;
  /// In order.
  std::vector<SampledStretch> stretches;
  /// How many steps one call of compiled code could take in. It is above 1 where the steps are the
  /// short rounds of a loop that Python does not look into.
  double rounds = 1;
  /// Whether `inputs` are known.
  bool has_edges = false;
  /// Whether backward passes fill parameters' gradients, as in training, and do not return them.
  bool stores_gradients = false;
  std::map<DetailId, Signature> signatures;
};

}  // namespace gapscope::analyzers
