// What each format's events become.
#include <fmt/format.h>

#include "formats/events/python_frames.h"
#include "tests/formats/samples.h"
#include "trace/model/hardware.h"

namespace gapscope::test {
namespace {

using namespace formats;

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

void expect_no_secret(const Trace& trace) {
  for (size_t id = 0; id < trace.strings.id_limit(); ++id) {
    EXPECT_EQ(trace.strings[static_cast<StringId>(id)].find("hunter2"), std::string_view::npos);
  }
}

TEST(Kineto, FillsTheModel) {
  const Trace trace = load_bytes(kineto_json());
  EXPECT_THAT(
      contents(trace),
      IsSupersetOf(
          {R"(op none aten::mm 4458676522130001+60500 #1 40/-1/41 train.py:14 [[2,3],[]] ["bfloat16",""] -1 unknown unknown )",
           R"(kernel matmul ampere_sgemm 4458676522155000+300000 #4294967296 40/2/7    -1 unknown unknown {"grid":[8,1,1]})",
           "api launch cudaLaunchKernel 4458676522140000+10000 #4294967296 40/-1/41 train.py:14   "
           "-1 unknown unknown ",
           "copy none Memcpy DtoH (Device -> Pageable) 4458676522460000+2000 #9 40/2/7    704 DtoH "
           "pageable ",
           "sync stream_wait #11 40/2/7 40/2/20 #10"}));
  EXPECT_EQ(trace.events.size(), 8);
  EXPECT_EQ(user_line(trace, event_named(trace, "cudaMemcpyAsync")), "train.py:10");
  const StackId builtin = event_named(trace, "<built-in function linear>").stack;
  EXPECT_EQ(trace.frames[trace.stacks[builtin].frame].owner, Owner::framework);
  ASSERT_EQ(trace.processes.ids().size(), 1);
  EXPECT_EQ(trace.processes[ProcessId{1}].rank, 3);
  EXPECT_EQ(trace.processes[ProcessId{1}].command, "python");
  EXPECT_EQ(trace.device_names.at(2), "A100");
  EXPECT_THAT(gpu_properties_of(trace, 2), testing::FieldsAre(108, 80, 42297524224));
  EXPECT_EQ(trace.metadata.at("base_time_ns"), "1711964646000000001");
  EXPECT_EQ(trace.metadata.at("python_tracing"), "1");
  EXPECT_EQ(trace.capture.source, "kineto");
  EXPECT_THAT(trace.capture.warnings, IsEmpty());
  expect_no_secret(trace);
}

std::string convolution(std::string_view name, std::string_view shapes, std::string_view strides,
                        std::string_view values) {
  const Trace trace = load_bytes(fmt::format(
      R"([{{"ph":"X","cat":"cpu_op","name":"{}","pid":9,"tid":9,"ts":1,"dur":9,"args":{{
      "Input type":["float"],"Input Dims":[{}],"Input Strides":[{}],"Concrete Inputs":[{}]}}}}])",
      name, shapes, strides, values));
  const Detail& detail = trace.details[trace.events.at(0).detail];
  return fmt::format("{} {} {}", trace.strings[detail.output_shapes],
                     trace.strings[detail.output_dtypes], trace.strings[detail.attributes]);
}

TEST(Kineto, WorksOutAConvolutionsOutputAndOrder) {
  const auto forward = [](std::string_view strides, std::string_view options) {
    return convolution("aten::convolution", "[2,4,9,9],[4,2,3,3],[],[],[],[],[],[],[]",
                       fmt::format("{},[18,9,3,1],[],[],[],[],[],[],[]", strides),
                       fmt::format(R"("","","",{},"2")", options));
  };
  EXPECT_EQ(forward("[324,81,9,1]", R"("[2, 1]","[1]","[1, 2]","False","[0, 0]")"),
            R"([[2,4,5,7]] ["float32"] {"channels_last":0})");
  EXPECT_EQ(forward("[324,1,36,4]", R"("[2, 2]","[1, 1]","[1, 1]","True","[1, 0]")"),
            R"([[2,4,18,17]] ["float32"] {"channels_last":1})");
  EXPECT_EQ(forward("[324,1,36,4]", R"("[0, 0]","[1, 1]","[1, 1]","False","[0, 0]")"),
            R"(  {"channels_last":1})");
  EXPECT_EQ(convolution("aten::conv2d", "[2,1,9,9],[4,1,1,1]", "[81,1,9,1],[1,1,1,1]", ""),
            R"(  {"channels_last":0})");
  EXPECT_EQ(convolution("aten::conv2d", "[2,4,9,9],[4,4,1,1]", "", ""), "  ");
  EXPECT_EQ(convolution("aten::relu", "[2,4,9,9]", "[324,1,36,4]", ""), "  ");
}

TEST(Kineto, AConvolutionsBackwardHasTheGradientsAskedFor) {
  EXPECT_EQ(
      convolution("aten::convolution_backward",
                  "[2,6,7,7],[2,4,9,9],[6,4,3,3],[],[],[],[],[],[],[],[]",
                  "[294,1,42,6],[324,81,9,1],[36,9,3,1],[],[],[],[],[],[],[],[]",
                  R"("","","","[6]","[1]","[0]","[1]","False","[0]","1","[False, True, True]")"),
      R"([[],[6,4,3,3],[6]] ["","float32","float32"] {"channels_last":0})");
}

TEST(Kineto, ReadsThe2021Generation) {
  const Trace trace = load_bytes(R"([
    {"ph":"X","cat":"Operator","name":"ProfilerStep#5","pid":9,"tid":"9","ts":1623142623460000,"dur":90},
    {"ph":"X","cat":"Operator","name":"aten::relu","pid":9,"tid":"9","ts":1623142623460010,"dur":20,
     "args":{"Call stack":"/env/site-packages/torch/nn/functional.py(5): relu;net.py(54): <module>"}},
    {"ph":"X","cat":"Runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":1623142623460015,"dur":5},
    {"ph":"X","cat":"Kernel","name":"k","pid":1,"tid":"stream 13","ts":1623142623460030,"dur":0}])");
  EXPECT_EQ(trace.kind(event_named(trace, "ProfilerStep#5")), EventKind::range);
  EXPECT_EQ(user_line(trace, event_named(trace, "cudaLaunchKernel")), "net.py:54");
  EXPECT_EQ(place(trace, event_named(trace, "k").track), "9/1/13");
  EXPECT_FALSE(trace.metadata.contains("python_tracing"));
}

TEST(Kineto, ReadsTheAutogradProfiler) {
  const Trace trace = load_bytes(
      R"([{"name":"aten::t","ph":"X","ts":67.58,"dur":14.061000000000007,"tid":1,"pid":"CPU functions"}])");
  EXPECT_EQ(trace.kind(trace.events.at(0)), EventKind::op);
  EXPECT_EQ(trace.events.at(0).duration_ns, 14061);
}

TEST(Kineto, MovesCallsToTheirThreadOnlyOnProof) {
  std::vector<std::string> records = kineto_records();
  records[4] = replaced(records[4], R"("tid": 41)", R"("tid": -1220540864)");
  records[7] = replaced(records[7], R"("tid": 41)", R"("tid": 555)");
  const Trace trace = load_bytes(kineto_json(records));
  EXPECT_EQ(place(trace, event_named(trace, "cudaLaunchKernel").track), "40/-1/41");
  EXPECT_EQ(place(trace, event_named(trace, "cudaMemcpyAsync").track), "40/-1/555");
}

TEST(Kineto, GivesAStreamToTheProcessThatLaunchedOnIt) {
  std::vector<std::string> records = kineto_records();
  records.emplace_back(
      R"({"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":50,"tid":50,
                           "ts":4458676522500,"dur":1,"args":{"correlation":9}})");
  records.emplace_back(R"({"ph":"X","cat":"kernel","name":"other","pid":3,"tid":7,
                           "ts":4458676522505,"dur":1,"args":{"correlation":9}})");
  const Trace trace = load_bytes(kineto_json(records));
  EXPECT_EQ(place(trace, event_named(trace, "other").track), "50/3/7");
  EXPECT_EQ(place(trace, event_named(trace, "ampere_sgemm").track), "40/2/7");
}

TEST(Kineto, AnUnknownCategoryOnADeviceMakesNoProcess) {
  const Trace trace = load_bytes(replaced(kineto_json(), "gpu_user_annotation", "gpu_novelty"));
  EXPECT_EQ(contents(trace), contents(load_bytes(kineto_json())));
}

TEST(Kineto, APackageIsTheProgramWhenNoFrameIsTheUsers) {
  const Trace trace = load_bytes(replaced(kineto_json(), "train.py", "vllm/runner.py"));
  EXPECT_EQ(user_line(trace, event_named(trace, "aten::mm")), "vllm/runner.py:14");
}

TEST(PythonFrames, OwnersOfStrippedPaths) {
  for (const auto& [text, owner] : std::initializer_list<std::pair<const char*, Owner>>{
           {"models/net (old).py(3): forward", Owner::user},
           {"torch/nn/modules/module.py(1): _call_impl", Owner::framework},
           {"torch/autograd/profiler.py(1): __enter__", Owner::profiler},
           {"logging/__init__.py(1): debug", Owner::standard_library},
           {"<string>(2): __hash__", Owner::standard_library},
           {"transformers/cache_utils.py(1): update", Owner::library},
           {R"(C:\env\site-packages\torch\optim.py(1): step)", Owner::framework},
           {"<built-in method item of Tensor", Owner::framework},
           {"<built-in function len>", Owner::standard_library},
           {"nn.Module: Linear_0", Owner::framework},
           {"$pxla.py:3151 shard", Owner::framework}}) {
    EXPECT_EQ(name_of(parse_python_frame(text).owner), name_of(owner)) << text;
  }
}

TEST(Chrome, PairsStartsAndEndsInAnyOrder) {
  const Trace trace = load_bytes(R"([
    {"ph":"E","pid":1,"tid":2,"ts":9}, {"ph":"E","pid":1,"tid":2,"ts":4},
    {"ph":"B","name":"outer","pid":1,"tid":2,"ts":1}, {"ph":"B","name":"inner","pid":1,"tid":2,"ts":2},
    {"ph":"b","name":"fetch","id":"0x1","pid":1,"tid":2,"ts":3},
    {"ph":"e","name":"fetch","id":"0x1","pid":1,"tid":5,"ts":20},
    {"ph":"B","name":"open","pid":1,"tid":3,"ts":15}, {"ph":"E","pid":1,"tid":4,"ts":1},
    {"ph":"C","name":"counter","pid":1,"ts":1}, {}])");
  for (const auto& [name, duration_ns] :
       {std::pair{"outer", 8000}, {"inner", 2000}, {"fetch", 17000}, {"open", 5000}}) {
    EXPECT_EQ(event_named(trace, name).duration_ns, duration_ns) << name;
  }
  EXPECT_NE(event_named(trace, "fetch").track, event_named(trace, "outer").track);
  EXPECT_EQ(warning_count(trace, "never ended"), 1);
  EXPECT_EQ(warning_count(trace, "without a start"), 1);
  EXPECT_EQ(trace.capture.source, "chrome");
}

TEST(Chrome, KnowsXlaPlanesByNamesThatComeLast) {
  const Trace trace = load_bytes(R"json({"traceEvents":[
    {"ph":"X","name":"PjitFunction(f)","pid":701,"tid":1,"ts":1,"dur":9},
    {"ph":"X","name":"fusion_3","pid":1,"tid":5,"ts":5,"dur":2,"args":{"correlation_id":"8"}},
    {"ph":"X","name":"jit_f","pid":1,"tid":6,"ts":5,"dur":2},
    {"ph":"M","name":"process_name","pid":701,"args":{"name":"/host:CPU"}},
    {"ph":"M","name":"process_name","pid":1,"args":{"name":"/device:GPU:0"}},
    {"ph":"M","name":"thread_name","pid":1,"tid":5,"args":{"name":"Stream #13(Compute)"}},
    {"ph":"M","name":"thread_name","pid":1,"tid":6,"args":{"name":"XLA Modules"}}]})json");
  EXPECT_THAT(contents(trace),
              ElementsAre("kernel fused fusion_3 5000+2000 #8 701/0/13    -1 unknown unknown ",
                          "op none PjitFunction(f) 1000+9000 #0 701/-1/1    -1 unknown unknown "));
}

TEST(XPlane, FillsTheModel) {
  const Trace trace = load_bytes(gzipped(xplane_bytes()));
  EXPECT_THAT(
      contents(trace),
      IsSupersetOf(
          {"range profiler_step train 1000+900 #0 0/-1/5    -1 unknown unknown ",
           "op none PjitFunction(update) 1030+600 #0 0/-1/5 fit.py:7   -1 unknown unknown ",
           "range framework PjitFunction(update) 1031+598 #0 0/-1/5 fit.py:7   -1 unknown unknown ",
           "compile none backend_compile 1040+100 #0 0/-1/5 fit.py:7   -1 unknown unknown ",
           "range framework algsimp 1050+10 #0 0/-1/5 fit.py:7   -1 unknown unknown ",
           "api launch loop_add_fusion 1200+10 #4 0/-1/5 fit.py:7   -1 unknown unknown ",
           R"(kernel none add_kernel 1220+50 #4 0/1/14    -1 unknown unknown {"hlo_op":"add.1","grid":[4,1,1],"block":[32,1,1]})",
           "copy none MemcpyD2H 1280+5 #0 0/1/14    64 DtoH pinned "}));
  EXPECT_EQ(trace.events.size(), 11);
}

TEST(XPlane, KeepsTheWholePlanesOfACutFile) {
  const std::string bytes = xplane_bytes();
  const Trace trace = load_bytes(bytes.substr(0, bytes.size() - 9));
  EXPECT_FALSE(trace.capture.complete);
  EXPECT_EQ(trace.events.size(), 9);
}

TEST(Nsys, FillsTheModel) {
  const Trace trace = load_bytes(gzipped(nsys_bytes()));
  EXPECT_THAT(
      contents(trace),
      ElementsAre("api launch cudaLaunchKernel 100+10 #5 10/-1/11    -1 unknown unknown ",
                  "api launch cudaLaunchKernel 101+11 #5 20/-1/21    -1 unknown unknown ",
                  "copy none Memcpy HtoD (Pinned -> Device) 125+1 #4 10/3/9    8 HtoD pinned ",
                  "copy none Memcpy HtoD (Pinned -> Device) 130+1 #6 10/3/7    8 HtoD pinned ",
                  "kernel communication ncclKernel 120+50 #5 20/1/7    -1 unknown unknown ",
                  "op none aten::mm 90+25 #7 10/-1/11  [[2,3],[]]  -1 unknown unknown ",
                  "range none forward 80+120 #0 10/-1/11    -1 unknown unknown ",
                  "sync device #9 0/-1/0 0/-1/0 #0", "sync stream_wait #8 10/3/7 10/3/9 #7"));
  expect_no_secret(trace);
}

TEST(Nsys, KeepsTheWholeTablesOfACutFile) {
  const std::string bytes = nsys_bytes();
  const Trace trace = load_bytes(bytes.substr(0, bytes.size() - 20));
  EXPECT_EQ(trace.events.size(), 5);
  EXPECT_FALSE(trace.capture.complete);
  EXPECT_EQ(event_named(trace, "ncclKernel").duration_ns, 50);
}

TEST(Nsys, WarnsOfGraphsTracedWhole) {
  const Trace trace = load_bytes(
      nsys_bytes("CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 5 start, 9 end;"));
  EXPECT_EQ(warning_count(trace, "--cuda-graph-trace=node"), 1);
  EXPECT_EQ(trace.events.size(), 7);
}

}  // namespace
}  // namespace gapscope::test
