#include "frameworks/tensorflow/tensorflow.h"

#include <array>

namespace gapscope::frameworks {
namespace {

constexpr auto kOperators = std::to_array<OperatorNames>({
    {OperatorClass::pointwise,
     " Add AddV2 AddN Sub Mul RealDiv DivNoNan Neg Abs Sign Square SquaredDifference Reciprocal "
     "Relu Relu6 LeakyRelu Maximum Minimum Select SelectV2 Equal NotEqual Less LessEqual Greater "
     "GreaterEqual LogicalAnd LogicalOr LogicalNot Floor BiasAdd Cast Fill ZerosLike OnesLike "
     "BroadcastTo ReluGrad TanhGrad SigmoidGrad SqrtGrad RsqrtGrad AssignAddVariableOp "
     "AssignSubVariableOp "},
    {OperatorClass::costly_pointwise,
     " Exp Expm1 Log Log1p Pow Sqrt Rsqrt Sin Cos Tanh Erf Erfc Sigmoid Softplus Elu Selu "},
    {OperatorClass::reduction,
     " Sum Mean Prod Max Min All Any ArgMax ArgMin Softmax LogSoftmax BiasAddGrad "},
    {OperatorClass::indexing,
     " Reshape ExpandDims Squeeze Transpose Identity Shape StridedSlice Slice GatherV2 Pack Unpack "
     "ConcatV2 Tile OneHot BroadcastGradientArgs ReadVariableOp AssignVariableOp "},
    {OperatorClass::product,
     " MatMul BatchMatMulV2 BatchMatMulV3 Einsum Conv2D Conv3D Conv2DBackpropInput "
     "Conv2DBackpropFilter DepthwiseConv2dNative "},
});

constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators,
     "Put this code under tf.function, with jit_compile=True if it allows that and its shapes are "
     "fixed."},
    {FindingKind::launch_bound,
     "Put the whole step under one tf.function, with jit_compile=True if it allows that and its "
     "shapes are fixed."},
    {FindingKind::operator_loop,
     "Stack the inputs and do it once, or use tf.vectorized_map, if memory holds them all."},
    {FindingKind::small_jit,
     "In Keras, raise steps_per_execution if no callback has to see each batch. Otherwise move "
     "tf.function out to the code that makes these calls, with tf.range for a loop."},
    {FindingKind::fusable_chain,
     "If its shapes are fixed, put this code under tf.function(jit_compile=True), which fuses the "
     "chain into one kernel."},
    {FindingKind::recompiles,
     "Pass numbers that change as tensors, unless Python needs their values; give varying shapes "
     "an input_signature with None, or set reduce_retracing=True; and apply tf.function once, "
     "outside the loop, with all that changes as arguments."},
    {FindingKind::recompiles,
     "With jit_compile=True each new shape is compiled; pad the shapes to a few sizes, and mask "
     "the padding.",
     Situation::not_traced},
    {FindingKind::hidden_sync,
     "It uploads a value. Make that on the device, or upload it once if it does not change.",
     Situation::upload},
    {FindingKind::pageable_copies,
     "If the data comes from tf.data, end the pipeline with "
     "tf.data.experimental.prefetch_to_device. Otherwise upload less, or less often."},
    {FindingKind::pageable_copies, "Download less, by reducing or slicing on the device first.",
     Situation::download},
    {FindingKind::data_loading,
     "End the tf.data pipeline with prefetch(tf.data.AUTOTUNE), give a stateless map "
     "num_parallel_calls, and cache() what fits in memory, before any shuffle or random change. "
     "If it has all that, or Keras made it from arrays, raise steps_per_execution if no callback "
     "has to see each batch."},
});

}  // namespace

Signs Tensorflow::signs_in(const Trace& trace) const {
  return {.by_frames =
              has_frame_in(trace, "tensorflow/python/") ? Confidence::good : Confidence::none};
}

Role Tensorflow::role_of(EventKind kind, std::string_view name) const {
  const bool is_on_host = kind == EventKind::range || kind == EventKind::op;
  return is_on_host && name.starts_with("IteratorGetNext") ? Role::data_loading : Role::none;
}

void Tensorflow::describe_operator(std::string_view name, OperatorTraits& traits) const {
  note_dispatched_type(kOperators, name, traits);
}

std::span<const Advice> Tensorflow::advice() const { return kAdvice; }

Compiler Tensorflow::compiler() const {
  // Under jit_compile=True, XLA compiles for each new shape.
  return {.recompiles_without_tracing = true,
          .call_cost = 5,
          .call_cost_with_gradients = 5,
          .conditions = kTracedOnce,
          .long_loop_remedy = "write it over tf.range",
          .whole_step_conditions = kTracedOnce};
}

Loading Tensorflow::loading() const {
  return {.unknown_workers =
              "That is the time for taking elements from a tf.data pipeline; the trace does not "
              "show whether it prefetches."};
}

// A pipeline has threads of its own already.
LoaderChange Tensorflow::loader_change(const LoaderUse& /*loader*/) const {
  return {LoaderChange::Remedy::load_faster};
}

}  // namespace gapscope::frameworks
