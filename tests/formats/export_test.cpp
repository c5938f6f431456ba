#include <nlohmann/json.hpp>

#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "tests/formats/samples.h"

namespace gapscope::test {
namespace {

using namespace formats;

using nlohmann::json;

std::vector<json> exported_records(const Trace& trace, std::string_view key,
                                   std::string_view value) {
  const ScratchFolder folder;
  export_perfetto(trace, folder / "out.json");
  std::vector<json> records = json::parse(read_file(folder / "out.json")).at("traceEvents");
  std::erase_if(records,
                [&](const json& record) { return record.value(std::string(key), "") != value; });
  return records;
}

TEST(Export, ImportsAgainUnchanged) {
  const ScratchFolder folder;
  for (const std::string& bytes :
       {replaced(kineto_json(), "aten::mm", "a\"\x01\xff"), xplane_bytes(), nsys_bytes()}) {
    const Trace original = load_bytes(bytes);
    export_perfetto(original, folder / "out.json.gz");
    EXPECT_TRUE(read_file(folder / "out.json.gz").starts_with("\x1f\x8b"));
    const Trace again = load_trace(folder / "out.json.gz");
    EXPECT_EQ(contents(again), contents(original));
    EXPECT_EQ(again.metadata, original.metadata);
    EXPECT_EQ(again.device_names, original.device_names);
    EXPECT_EQ(again.capture.warnings, original.capture.warnings);
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Export, AFlowJoinsTheLaunchToItsKernel) {
  const Trace trace = load_bytes(kineto_json());
  const json launch = exported_records(trace, "name", "cudaLaunchKernel").at(0);
  const json kernel = exported_records(trace, "cat", "kernel").at(0);
  const std::vector<json> flows = exported_records(trace, "cat", "launch");
  ASSERT_EQ(flows.size(), 4);
  for (const char* key : {"pid", "tid", "ts"}) {
    EXPECT_EQ(flows[0].at(key), launch.at(key));
    EXPECT_EQ(flows[1].at(key), kernel.at(key));
  }
  EXPECT_EQ(flows[0].at("id"), flows[1].at("id"));
  EXPECT_EQ(flows[1].at("bp"), "e");
  EXPECT_EQ(launch.at("args").at("line"), "train.py:14");
}

TEST(Export, OverlappingKernelsGetSeparateRows) {
  const std::string kernel = kineto_records()[5];
  const Trace trace = load_bytes(kineto_json(
      {kernel, replaced(kernel, "522155", "522450"), replaced(kernel, "522155", "522455")}));
  const std::vector<json> kernels = exported_records(trace, "cat", "kernel");
  EXPECT_NE(kernels.at(0).at("tid"), kernels.at(1).at("tid"));
  EXPECT_EQ(kernels.at(0).at("tid"), kernels.at(2).at("tid"));
}

TEST(Export, ScopesHaveARowOfTheirOwnAndImportAgain) {
  Trace trace = load_bytes(kineto_json());
  Event scope = *std::ranges::find(trace.events, EventKind::op,
                                   [&](const Event& event) { return trace.kind(event); });
  scope.label = trace.label(EventKind::scope, Role::module, "encoder");
  trace.events.push_back(scope);
  EXPECT_NE(exported_records(trace, "cat", "scope").at(0).at("tid"),
            exported_records(trace, "cat", "cpu_op").at(0).at("tid"));
  const ScratchFolder folder;
  export_perfetto(trace, folder / "out.json");
  EXPECT_EQ(contents(load_trace(folder / "out.json")), contents(trace));
}

TEST(Export, SaysWhyItCannotWrite) {
  const ScratchFolder folder;
  EXPECT_THAT(input_error_of([&] { export_perfetto(Trace(), folder / "missing/out.json"); }),
              testing::HasSubstr("out.json: No such file"));
}

}  // namespace
}  // namespace gapscope::test
