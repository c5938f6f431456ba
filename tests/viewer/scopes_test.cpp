// Modules, passes and requests on the timeline.
#include <gmock/gmock.h>

#include "tests/support/scene.h"
#include "viewer/model/costs.h"
#include "viewer/model/details.h"

namespace gapscope::viewer {
namespace {

using test::kUs;
using test::Scene;
using testing::ElementsAre;

/// Each track's name, and its number of rows.
std::vector<std::pair<std::string, size_t>> tracks_of(const Job& job) {
  std::vector<std::pair<std::string, size_t>> tracks;
  for (const Band& band : job.bands) {
    if (band.kind == Band::Kind::events) tracks.emplace_back(band.name, band.stack.count);
  }
  return tracks;
}

Scene one_pass() {
  Scene scene;
  scene.scope(Role::training_pass, "Net (Net)", 10, 400, 1);
  scene.scope(Role::module, "Net.head (Linear)", 20, 300);
  scene.scope(Role::backward, "backward", 420, 500, 2);
  scene.one_step(0, 1000);
  scene.op("aten::mm", 30, 200);
  return scene;
}

TEST(Scopes, LieAboveTheirThreadAndAThreadWithNothingElseHasThemToo) {
  Scene scene = one_pass();
  scene.thread = scene.add_thread(101);
  scene.scope(Role::pool_job, "load", 100, 50);
  EXPECT_THAT(tracks_of(job_of(std::move(scene.trace))),
              ElementsAre(testing::Pair("Modules", 2U), testing::Pair("Main thread", 2U),
                          testing::Pair("Jobs, Thread 101", 1U)));
}

TEST(Scopes, OfTasksThatOverlapHaveARowEachAndComeLastIfTheyAreMany) {
  Scene scene;
  scene.one_step(0, 1000);
  for (int64_t task = 0; task < 20; ++task) scene.scope(Role::task, "fetch", 10 * task, 500);
  scene.scope(Role::task, "fetch", 800, 100);
  EXPECT_THAT(tracks_of(job_of(std::move(scene.trace))),
              ElementsAre(testing::Pair("Main thread", 1U), testing::Pair("Tasks", 20U)));
}

TEST(Scopes, CanBeFoundAndSelectedButAreNoOperators) {
  const Job job = job_of(one_pass().trace);
  const Highlight found = highlight_of(job, {Query::Kind::text, "head"}, false);
  const EventRef head{0, 1};
  EXPECT_EQ(found.count, 1);
  EXPECT_EQ(neighbouring_match(job, found, {}, 0, true), head);
  EXPECT_TRUE(job.parts[0]->rows.locate(head.event));
  EXPECT_EQ(details_of(job, head).name, "Net.head (Linear)");
  for (const Cost& cost : costs_during(job, {0, 1000 * kUs}, {}, false))
    EXPECT_NE(cost.kind, EventKind::scope) << cost.name;
}

}  // namespace
}  // namespace gapscope::viewer
