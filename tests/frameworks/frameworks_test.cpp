// How the answers of several frameworks are put together.
#include "frameworks/frameworks.h"

#include <gtest/gtest.h>

#include <initializer_list>
#include <set>
#include <utility>

#include "frameworks/jax/jax.h"
#include "frameworks/julia/julia.h"
#include "frameworks/pytorch/pytorch.h"
#include "frameworks/tensorflow/tensorflow.h"

namespace gapscope {
namespace {

using namespace frameworks;
using Texts = std::initializer_list<std::string_view>;

constexpr std::string_view kJaxFile = "/site-packages/jax/_src/api.py";
constexpr std::string_view kTensorflowFile = "/site-packages/tensorflow/python/eager/execute.py";

template <typename Expected>
bool computes(Texts operators, Texts files) {
  Trace trace;
  for (const std::string_view name : operators) label_in(trace, EventKind::op, name);
  for (const std::string_view file : files)
    trace.frames.intern({.file = trace.strings.intern(file), .owner = Owner::framework});
  const Framework& found = framework_of(trace);
  return typeid(found) == typeid(Expected);
}

TEST(Frameworks, TheOneThatComputesIsToldFromThoseThatHelpIt) {
  EXPECT_TRUE(computes<Framework>({"matmul"}, {}));
  EXPECT_TRUE(computes<Jax>({"aten::stack", "aten::to"}, {kJaxFile}));
  EXPECT_TRUE(computes<Jax>({"aten::stack", "jit_step"}, {}));
  EXPECT_TRUE(computes<Pytorch>({"aten::mm", "aten::add", "jit_step"}, {}));
  EXPECT_TRUE(computes<Pytorch>({"aten::mm"}, {kTensorflowFile}));
  EXPECT_TRUE(computes<Tensorflow>({"aten::stack", "jit_step"}, {kTensorflowFile}));
  EXPECT_TRUE(computes<Jax>({"jit_step"}, {"train.jl"}));
  EXPECT_TRUE(computes<Julia>({"matmul"}, {"train.jl"}));
}

TEST(Frameworks, OneNameMayMeanAnotherThingAsADispatchedFunction) {
  EXPECT_EQ(traits_of_operator("aten::max").type, OperatorClass::reduction);
  EXPECT_EQ(traits_of_operator("max").dispatched_type, OperatorClass::pointwise);
  EXPECT_EQ(traits_of_operator("aten::reshape").type, OperatorClass::view);
  EXPECT_EQ(traits_of_operator("_reshape").dispatched_type, OperatorClass::indexing);
}

TEST(Frameworks, NoAdviceIsHiddenBehindAnother) {
  for (const Framework* framework : all_frameworks()) {
    std::set<std::pair<FindingKind, Situation>> keys;
    for (const Advice& advice : framework->advice())
      EXPECT_TRUE(keys.emplace(advice.kind, advice.situation).second) << advice.text;
  }
}

PythonContext context_under(std::initializer_list<PythonFrame> outermost_first) {
  PythonContext context;
  for (const PythonFrame& frame : outermost_first) context = context_of(frame, context);
  return context;
}

TEST(Frameworks, TheOutermostFrameThatClaimsAStackKeepsIt) {
  const PythonFrame importing{Owner::standard_library, "<frozen importlib._bootstrap>",
                              "_find_and_load"};
  const PythonFrame worker{Owner::framework, "/torch/utils/data/_utils/worker.py", "_worker_loop"};
  const PythonFrame users{Owner::user, "/train.py", "main"};
  const PythonFrame converts{Owner::framework, "/jax/_src/numpy/array.py", "array"};

  EXPECT_EQ(context_under({importing, worker}).enclosing, Activity::importing);
  const PythonContext mixed = context_under({importing, users, worker, users, converts});
  EXPECT_EQ(mixed.enclosing, Activity::data_loading);
  EXPECT_TRUE(mixed.in_worker);
  EXPECT_EQ(mixed.foreign, Activity::conversion);
  EXPECT_EQ(context_under({converts, users}).foreign, Activity::user_native);
}

}  // namespace
}  // namespace gapscope
