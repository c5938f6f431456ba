// PyTorch's memory events on import, and memory in an export.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "tests/formats/samples.h"

namespace gapscope::test {
namespace {

using namespace formats;

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// The records of process 40, with times in microseconds and an allocator on GPU 2.
struct Profile {
  void span(std::string_view category, std::string_view name, int start_us, int end_us,
            std::string_view args = "") {
    records.push_back(fmt::format(
        R"({{"ph":"X","cat":"{}","name":"{}","pid":40,"tid":{},"ts":{},"dur":{},"args":{{{}}}}})",
        category, name, tid, start_us, end_us - start_us, args));
  }
  void call(std::string_view name, int start_us, int end_us, int from_line = 0) {
    span("python_function", name, start_us, end_us,
         fmt::format(R"("CallFrom":"train.py:{}")", from_line));
  }
  void op(std::string_view name, int start_us, int end_us, int sequence = -1) {
    span("cpu_op", name, start_us, end_us, fmt::format(R"("Sequence number":{})", sequence));
  }
  void instant(std::string_view name, int time_us, int64_t address, int64_t bytes) {
    records.push_back(fmt::format(
        R"({{"ph":"i","name":"{}","pid":40,"tid":{},"ts":{},"args":{{"Total Reserved":9000,)"
        R"("Total Allocated":{},"Bytes":{},"Device Id":2,"Device Type":1,"Addr":{}}}}})",
        name, tid, time_us, total_bytes, bytes, address));
  }
  void change(int time_us, int64_t address, int64_t bytes) {
    total_bytes += bytes;
    instant("[memory]", time_us, address, bytes);
  }
  void refuse(int time_us, int64_t bytes) { instant("[OutOfMemory]", time_us, 0, bytes); }
  void edit_last(std::string_view from, std::string_view to) {
    records.back() = replaced(records.back(), from, to);
  }
  [[nodiscard]] Trace load() const { return load_bytes(kineto_json(records)); }

  std::vector<std::string> records;
  int tid = 41;
  /// From the start, those of blocks that are older than the trace.
  int64_t total_bytes = 1000;
};

Profile one_operator() {
  Profile p;
  p.call("train.py(3): step", 10, 100'000);
  p.op("aten::empty", 20, 90'000);
  return p;
}

Profile training_step() {
  Profile p;
  p.call("train.py(3): step", 10, 1000);
  p.call("<built-in method to of Tensor>", 20, 40, 4);
  p.op("aten::to", 21, 39, 7);
  p.change(30, 0xa, 10);
  p.call("nn.Module: Net_0", 50, 200, 5);
  p.call("nn.Module: Linear_0", 60, 100);
  p.op("aten::linear", 61, 99, 7);
  p.op("aten::addmm", 62, 98, 8);
  p.change(70, 0xb, 200);
  p.op("aten::relu", 110, 130, 9);
  p.change(120, 0xc, 300);
  p.call("<built-in method run_backward of torch._C._EngineBase object at 0x7f>", 300, 500, 6);
  p.tid = 42;
  p.op("autograd::engine::evaluate_function: ReluBackward0", 310, 400, 9);
  p.op("ReluBackward0", 311, 390, 9);
  p.change(320, 0xd, 4000);
  p.change(395, 0xc, -300);
  p.tid = 41;
  p.change(510, 0x1, -600);
  p.call("torch/optim/adam.py(9): step", 600, 800, 7);
  p.span("user_annotation", "Optimizer.step#Adam.step", 610, 790);
  p.change(620, 0xe, 50);
  p.change(630, 0xc, 60);
  p.change(640, 0xc, -60);
  return p;
}

std::vector<std::string> owners_of(const MemoryLog& log) {
  std::vector<std::string> all;
  all.reserve(log.owners.size());
  for (const MemoryOwner& owner : log.owners) {
    all.push_back(fmt::format("{}:{} [{}] {}{} {} {}", log.lines[owner.line].file,
                              log.lines[owner.line].line, owner.module, name_of(owner.use),
                              owner.freed_in_backward ? " needed" : "", owner.peak_bytes,
                              owner.last_bytes));
  }
  return all;
}

TEST(KinetoMemory, EachBlockHasItsLineModuleAndUse) {
  const Trace trace = training_step().load();
  ASSERT_EQ(trace.memory.size(), 1);
  const MemoryLog& log = trace.memory[0];
  EXPECT_EQ(trace.processes[log.process].pid, 40);
  EXPECT_EQ(log.device + " " + log.framework, "cuda:2 torch");
  EXPECT_EQ(std::tuple(log.peak_ns, log.peak_bytes, log.peak_reserved_bytes),
            std::tuple(320'000, 5510, 9000));
  EXPECT_THAT(
      owners_of(log),
      UnorderedElementsAre("train.py:4 [] other 10 10", "train.py:5 [Linear_0] activations 200 200",
                           "train.py:5 [Net_0] activations needed 300 0",
                           "train.py:6 [] gradients 4000 4000",
                           "train.py:7 [] optimizer_state 0 50", "train.py:7 [] temporaries 0 0"));
  EXPECT_EQ(log.most_activation_bytes, 500);
  EXPECT_EQ(log.largest_activation_bytes, 300);
  EXPECT_EQ(log.failure, std::nullopt);
  EXPECT_THAT(trace.capture.warnings, IsEmpty());
}

TEST(KinetoMemory, TheOrderInTheFileDoesNotMatter) {
  Profile p = training_step();
  std::ranges::shuffle(p.records, std::mt19937(1));
  EXPECT_EQ(p.load().memory, training_step().load().memory);
}

TEST(KinetoMemory, WithoutStacksNoLineIsKnown) {
  Profile p;
  p.op("aten::empty", 10, 20);
  p.change(15, 0xa, 64);
  p.tid = 99;
  p.change(30, 0xb, 32);
  const Trace trace = p.load();
  EXPECT_THAT(owners_of(trace.memory.at(0)), ElementsAre(":0 [] other 96 96"));
  EXPECT_EQ(trace.tracks.ids().size(), 1);
}

TEST(KinetoMemory, EachProcessAndDeviceHasALog) {
  Profile p = one_operator();
  p.op("aten::empty", 20, 30);
  p.edit_last(R"("pid":40)", R"("pid":50)");
  for (const auto& [from, to] : {std::pair("", ""), std::pair(R"("pid":40)", R"("pid":50)"),
                                 std::pair(R"("Device Id":2)", R"("Device Id":0)"),
                                 std::pair(R"(2,"Device Type":1)", R"(-1,"Device Type":0)"),
                                 std::pair(R"("Device Type":1)", R"("Device Type":13)"),
                                 std::pair(R"("pid":40)", R"("pid":60)")}) {
    p.change(25, 0xa, 1'000'000);
    if (*from != '\0') p.edit_last(from, to);
  }
  const Trace trace = p.load();
  std::vector<std::string> logs;
  logs.reserve(trace.memory.size());
  for (const MemoryLog& log : trace.memory) {
    logs.push_back(
        fmt::format("{} {} {}", trace.processes[log.process].pid, log.device, log.peak_bytes));
  }
  EXPECT_THAT(logs, ElementsAre("40 cpu 4001000", "40 cuda:0 3001000", "40 cuda:2 1001000",
                                "50 cuda:2 2001000"));
  EXPECT_EQ(warning_count(trace, "a process without other events"), 1);
  EXPECT_EQ(warning_count(trace, "before the profiler started"), 1);
}

TEST(KinetoMemory, ALeakIsARisingFloorAndTheReadingsStayFew) {
  Profile p;
  p.call("train.py(3): loop", 10, 100'100);
  for (int step = 0; step < 1000; ++step) {
    const int at_us = 100 + 100 * step;
    p.call("<built-in function ones>", at_us, at_us + 10, 4);
    p.change(at_us + 5, 0x1000 + step, 10);
    p.call("<built-in function ones>", at_us + 20, at_us + 30, 5);
    p.change(at_us + 25, 0xa, 5000);
    p.change(at_us + 50, 0xa, -5000);
  }
  MemoryLog log = p.load().memory.at(0);
  const size_t leaking = log.find_or_add({"train.py", 4});
  const size_t freeing = log.find_or_add({"train.py", 5});
  ASSERT_EQ(log.readings.size(), kMostMemoryReadings);
  for (const MemoryReading& reading : log.readings) {
    const int64_t steps = (reading.start_ns - 5000) / 100'000;
    EXPECT_LE(std::abs(reading.floor_of(leaking) - 10 * steps), 10);
    EXPECT_EQ(reading.floor_of(freeing), 0);
    EXPECT_LE(std::abs(reading.least_bytes - 1000 - 10 * steps), 10);
  }
  EXPECT_EQ(std::ranges::max(log.readings, {}, &MemoryReading::most_bytes).most_bytes, 16'000);
}

TEST(KinetoMemory, AReadingTellsTheLevelOfEachPause) {
  Profile p = one_operator();
  p.change(30, 0xa, 500);
  p.change(31, 0xa, -500);
  p.change(32, 0xa, 200);
  p.change(80'000, 0xa, -200);
  EXPECT_THAT(p.load().memory.at(0).readings,
              ElementsAre(FieldsAre(30'000, 32'000, 1000, 1500, 9000, 0, 1, ElementsAre(0, 0)),
                          FieldsAre(32'000, 32'000, 1200, 1200, 9000, 0, 1, ElementsAre(0, 200)),
                          FieldsAre(80'000'000, 80'000'000, 1000, 1200, 9000, 0, 1, testing::_),
                          FieldsAre(80'000'000, 80'000'000, 1000, 1000, 9000, 0, 1, testing::_)));
}

TEST(KinetoMemory, ARefusalIsAFailureUnlessTheProgramGoesOn) {
  Profile p = one_operator();
  p.change(30, 0xa, 500);
  p.refuse(40, 7000);
  p.change(50, 0xa, -500);
  p.change(51, 0xb, 8);
  MemoryLog log = p.load().memory.at(0);
  EXPECT_EQ(log.failure, (MemoryFailure{MemoryFailureKind::refused, 40'000, 1, 7000, 1500, 9000}));
  EXPECT_THAT(owners_of(log), ElementsAre("train.py:3 [] other 500 500"));
  EXPECT_EQ(log.survived_failures, 0);

  Profile retried = p;
  retried.change(60, 0xc, 7000);
  for (int i = 0; i < 30; ++i) p.change(100 + i, 0x100 + i, 8);
  for (const Profile& survivor : {p, retried}) {
    log = survivor.load().memory.at(0);
    EXPECT_EQ(log.failure, std::nullopt);
    EXPECT_EQ(log.survived_failures, 1);
  }

  p.refuse(200, INT64_MAX);
  log = p.load().memory.at(0);
  EXPECT_EQ(log.failure.value().request_bytes, kMemoryLimitBytes - 1);
  EXPECT_EQ(log.survived_failures, 1);
}

TEST(KinetoMemory, DamagedEventsAreLeftOutWithAWarning) {
  for (const auto& [from, to, warning] : std::initializer_list<std::array<const char*, 3>>{
           {R"("ts":40)", R"("ts":"soon")", "damaged memory"},
           {R"("ts":40)", R"("ts":1e30)", "damaged memory"},
           {R"("ts":40)", R"("ts":0)", "damaged memory"},
           {R"("Bytes":70)", R"("Bytes":[])", "damaged memory"},
           {R"("Device Id":2)", R"("Device Id":-5)", "damaged memory"},
           {"Device Type", "Type", "damaged memory"},
           {"Total Allocated", "Other", "without a total"}}) {
    Profile p = one_operator();
    p.change(30, 0xa, 500);
    p.change(40, 0xb, 70);
    p.edit_last(from, to);
    const Trace trace = p.load();
    EXPECT_EQ(trace.memory.at(0).peak_bytes, 1500) << to;
    EXPECT_EQ(warning_count(trace, warning), 1) << to;
  }
}

TEST(KinetoMemory, HugeSizesNeverOverflow) {
  Profile p = one_operator();
  p.total_bytes = INT64_MAX;
  for (int i = 0; i < 9000; ++i) p.instant("[memory]", 30, 0x100 + i, INT64_MAX);
  p.total_bytes = -5;
  p.instant("[memory]", 40, 0x100, INT64_MIN);
  const Trace trace = p.load();
  EXPECT_EQ(trace.memory.at(0).peak_bytes, kMemoryLimitBytes - 1);
  EXPECT_EQ(trace.memory[0].readings.back().most_bytes, 0);
  EXPECT_GT(warning_count(trace, "out of range"), 9000);
}

TEST(KinetoMemory, NoLineIsBlamedForBlocksThatWereFreedUnseen) {
  Profile p = one_operator();
  p.change(30, 0xa, 5000);
  p.total_bytes -= 5000;
  p.change(40, 0xb, 10);
  const Trace trace = p.load();
  EXPECT_THAT(owners_of(trace.memory.at(0)), ElementsAre("train.py:3 [] other 5000 0"));
  EXPECT_EQ(warning_count(trace, "freed unseen"), 1);
}

// The figures are those of a script that matched the file's events by address.
TEST(KinetoMemory, OfARealGpuAgreesWithAnIndependentReader) {
  const char* folder = std::getenv("GAPSCOPE_TEST_TRACES");
  const auto path =
      std::filesystem::path(folder != nullptr ? folder : "") / "fixes/rtx5080_eager.json.gz";
  if (!exists(path)) GTEST_SKIP() << "GAPSCOPE_TEST_TRACES has no " << path.filename();
  const Trace trace = load_trace(path);
  ASSERT_EQ(trace.memory.size(), 1);
  const MemoryLog& log = trace.memory[0];
  EXPECT_EQ(log.device, "cuda:0");
  EXPECT_EQ(std::tuple(log.peak_ns, log.peak_bytes, log.peak_reserved_bytes),
            std::tuple(919'730'263'569'123, 236'354'048, 281'018'368));
  std::vector<std::string> owners = owners_of(log);
  std::erase_if(owners, [](const std::string& owner) { return owner.ends_with(" 0 0"); });
  EXPECT_THAT(owners, UnorderedElementsAre("common.py:48 [Linear_3] activations 655360 655360",
                                           "common.py:82 [MSELoss_0] activations 655360 655360",
                                           "common.py:82 [] gradients 49822720 44579840",
                                           "common.py:82 [] other 512 0"));
  EXPECT_EQ(std::ranges::min(log.readings, {}, &MemoryReading::least_bytes).least_bytes,
            186'530'816);
  EXPECT_EQ(log.readings.back().most_bytes, 231'110'656);
  EXPECT_THAT(trace.capture.warnings, IsEmpty());
}

Trace with_every_field_of_memory() {
  Profile p = training_step();
  p.refuse(900, 7000);
  Trace trace = p.load();
  MemoryLog& log = trace.memory.at(0);
  log.lines.at(1).source = R"(x = f("<a>"))";
  log.survived_failures = 2;
  trace.memory.push_back(
      {.process = log.process,
       .device = std::string(kWholeProcess),
       .is_exact = false,
       .limit_bytes = 500,
       .spare_bytes = 275,
       .limit = MemoryLimit::container,
       .workers = 3,
       .copied_bytes = 44,
       .failure = MemoryFailure{MemoryFailureKind::worker_killed},
       .readings = {{2000, 3000, 50, 80, 999, 0, 4}, {9000, 9500, 60, 200, 999, 25, 4}}});
  return trace;
}

TEST(Export, RestoresMemoryWhole) {
  const ScratchFolder folder;
  const Trace trace = with_every_field_of_memory();
  export_perfetto(trace, folder / "out.json");
  const Trace again = load_trace(folder / "out.json");
  EXPECT_EQ(again.memory, trace.memory);
  EXPECT_EQ(contents(again), contents(trace));
}

TEST(Export, HasACounterForEachLogOfMemory) {
  const ScratchFolder folder;
  export_perfetto(with_every_field_of_memory(), folder / "out.json");
  std::map<std::string, std::vector<std::string>> counters;
  const auto file = nlohmann::json::parse(read_file(folder / "out.json"));
  for (const nlohmann::json& record : file.at("traceEvents")) {
    if (record.at("ph") != "C") continue;
    EXPECT_EQ(record.at("pid"), 40);
    counters[record.at("name")].push_back(record.at("ts").dump() + " " + record.at("args").dump());
  }
  EXPECT_EQ(counters.size(), 2);
  EXPECT_THAT(counters["Memory, process"],
              ElementsAre(R"(0.0 {"bytes":80,"bytes with workers":80})",
                          R"(1.0 {"bytes":80,"bytes with workers":80})",
                          R"(7.0 {"bytes":200,"bytes with workers":225})"));
  EXPECT_THAT(counters["Memory, cuda:2, torch"],
              testing::Contains(R"(318.0 {"bytes":5510,"bytes reserved":9000})"));
}

TEST(Export, WhoseMemoryRefersToMissingRowsIsRefused) {
  const ScratchFolder folder;
  export_perfetto(with_every_field_of_memory(), folder / "out.json");
  const std::string sound = read_file(folder / "out.json");
  for (const auto& [from, to] :
       {std::pair(R"("memory_log",1)", R"("memory_log",9)"), std::pair("memory_log", "other"),
        std::pair("memory_line", "other"), std::pair("999,25,4,0", "999,25,4,99999999999")}) {
    EXPECT_THAT(load_error(replaced(sound, from, to)), HasSubstr("missing row")) << to;
  }
}

}  // namespace
}  // namespace gapscope::test
