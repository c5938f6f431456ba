// Real recordings, too large for the repository. GAPSCOPE_TEST_TRACES names their folder, in which
// expected.json holds the facts that an independent reader found in each.
#include <nlohmann/json.hpp>

#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "tests/formats/samples.h"

namespace gapscope::test {
namespace {

using namespace formats;

using nlohmann::json;

void add(json& total, const char* key, int64_t amount) {
  total[key] = (total.contains(key) ? total[key].get<int64_t>() : 0) + amount;
}

json totals_of(const Trace& trace) {
  const json zero = {{"count", 0}, {"duration_ns", 0}};
  json totals = {{"kernels", zero}, {"memsets", zero}, {"memcpy", json::object()}};
  std::vector<Event> events = trace.events;
  std::ranges::sort(events, {}, &Event::start_ns);
  std::map<int64_t, int64_t> reached_ns;
  for (const Event& event : events) {
    const EventKind kind = trace.kind(event);
    if (!runs_on_device(kind)) continue;
    const Detail& detail = trace.details[event.detail];
    json& total = kind == EventKind::copy
                      ? totals["memcpy"][std::string(name_of(detail.direction))]
                      : totals[kind == EventKind::kernel ? "kernels" : "memsets"];
    add(total, "count", 1);
    add(total, "duration_ns", event.duration_ns);
    if (kind == EventKind::copy) add(total, "bytes", detail.bytes);
    const int64_t device = trace.tracks[event.track].device;
    const int64_t from_ns = std::max(reached_ns[device], event.start_ns);
    reached_ns[device] = std::max(from_ns, event.end_ns());
    add(totals["devices"][std::to_string(device)], "busy_ns", reached_ns[device] - from_ns);
  }
  return totals;
}

TEST(Recordings, MatchTheirFactsAndSurviveAnExport) {
  const char* variable = std::getenv("GAPSCOPE_TEST_TRACES");
  if (variable == nullptr || *variable == '\0') GTEST_SKIP() << "GAPSCOPE_TEST_TRACES is not set";
  const std::filesystem::path folder = variable;
  const json files = json::parse(read_file(folder / "expected.json")).at("files");
  ASSERT_FALSE(files.empty());
  const ScratchFolder scratch;
  for (const auto& [name, entry] : files.items()) {
    SCOPED_TRACE(name);
    const Trace trace = load_trace(folder / name);
    EXPECT_EQ(broken_promise(trace), "");
    EXPECT_TRUE(trace.capture.complete);
    const json totals = totals_of(trace);
    const json& facts = entry.at("facts");
    for (const char* key : {"kernels", "memcpy", "memsets"})
      EXPECT_EQ(totals.at(key), facts.at(key));
    for (const auto& [device, expected] : facts.at("devices").items()) {
      EXPECT_EQ(totals.at("devices").at(device).at("busy_ns"), expected.at("busy_ns"));
    }
    export_perfetto(trace, scratch / "out.json");
    const Trace again = load_trace(scratch / "out.json");
    EXPECT_TRUE(contents(again) == contents(trace));
    EXPECT_TRUE(again.memory == trace.memory);
  }
}

}  // namespace
}  // namespace gapscope::test
