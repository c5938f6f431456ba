#include "formats/speedscope/speedscope.h"

#include <nlohmann/json.hpp>

#include "tests/formats/samples.h"
#include "trace/model/left_out.h"

namespace gapscope::test {
namespace {

using nlohmann::json;

class Speedscope : public testing::Test {
 protected:
  StackId push(StackId caller, std::string_view function, int32_t line = 1) {
    return trace.push_frame(
        caller, trace.frames.intern({trace.strings.intern("train.py"),
                                     trace.strings.intern(function), line, Owner::user}));
  }

  void call(int64_t start_ns, int64_t duration_ns, StackId stack) {
    trace.events.push_back(
        {start_ns, duration_ns, 0, trace.label(EventKind::call, Role::none, "f"), thread, stack});
  }

  json exported() {
    formats::export_speedscope(trace, folder / "out.json");
    return json::parse(read_file(folder / "out.json"));
  }

  static std::string name_at(const json& file, const json& position) {
    return file.at("shared").at("frames").at(position.get<size_t>()).at("name").get<std::string>();
  }

  ScratchFolder folder;
  Trace trace;
  TrackId thread = trace.tracks.add({.process = trace.processes.add({.pid = 5}), .number = 6});
};

TEST_F(Speedscope, SamplesAreWeighedByTheirSpacing) {
  const StackId outer = push({}, "main");
  trace.samples = {{.time_ns = 10, .track = thread, .stack = push(outer, "a\"b")},
                   {.time_ns = 0, .track = thread, .stack = push({}, "main", 2)},
                   {.time_ns = 20, .track = thread, .stack = outer},
                   {.time_ns = 30, .track = thread, .stack = outer, .blocked = true},
                   {.time_ns = 530, .track = thread, .stack = outer},
                   {.time_ns = 9'000, .track = thread, .stack = outer},
                   {.time_ns = 9'010, .track = thread}};
  const json file = exported();
  const json& profile = file.at("profiles").at(0);
  EXPECT_EQ(profile.at("type"), "sampled");
  EXPECT_EQ(profile.at("weights"), json::parse("[10,10,10,510,10,10,10]"));
  EXPECT_EQ(profile.at("endValue"), 570);
  const json& samples = profile.at("samples");
  EXPECT_EQ(samples.at(0).at(0), samples.at(1).at(0));
  EXPECT_EQ(name_at(file, samples.at(1).at(1)), "a\"b");
  EXPECT_EQ(name_at(file, samples.at(3).at(1)), "(blocked)");
  EXPECT_EQ(name_at(file, samples.at(6).at(0)), "(no stack)");
}

TEST_F(Speedscope, APauseIsNoWait) {
  const StackId stack = push({}, "main");
  for (const int64_t time_ns : {0, 10, 20, 9'030})
    trace.samples.push_back({.time_ns = time_ns, .track = thread, .stack = stack, .blocked = true});
  trace.events.push_back(
      {25, 9'000, 0, trace.label(EventKind::call, Role::profiler, kPauseName), thread});
  trace.metadata[kPausesUntilKey] = "9025";
  EXPECT_EQ(exported().at("profiles").at(0).at("weights"), json::parse("[10,10,10,10]"));
}

TEST_F(Speedscope, CallsNestEvenWhereOneOverhangsItsCaller) {
  const StackId outer = push({}, "main");
  call(100, 50, outer);
  call(110, 41, push(outer, "f"));
  call(200, 10, outer);
  const json file = exported();
  std::string events;
  for (const json& event : file.at("profiles").at(0).at("events")) {
    events += fmt::format("{} {} {};", event.at("type").get<std::string>(),
                          name_at(file, event.at("frame")), event.at("at").get<int64_t>());
  }
  EXPECT_EQ(events, "O main 0;O f 10;C f 51;C main 51;O main 100;C main 110;");
}

TEST_F(Speedscope, ATraceWithNoStacksIsRefused) {
  trace.samples.push_back({.track = thread});
  EXPECT_THAT(input_error_of([&] { exported(); }), testing::HasSubstr("no stacks"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Speedscope, ReplacesOnlyAnEarlierExport) {
  call(0, 10, push({}, "main"));
  const json first = exported();
  EXPECT_EQ(exported(), first);
  const std::filesystem::path foreign = folder.write("out.json", "{}");
  EXPECT_THAT(input_error_of([&] { exported(); }), testing::HasSubstr("not an earlier export"));
  EXPECT_EQ(read_file(foreign), "{}");
}

}  // namespace
}  // namespace gapscope::test
