#include "trace/spool/job_place.h"

#include <gtest/gtest.h>

#include <map>

namespace gapscope::spool {
namespace {

using namespace std::string_view_literals;

JobPlace place_with(const std::map<std::string, const char*>& variables,
                    std::string_view arguments = {}) {
  JobPlace place = job_place(
      [&](const char* name) { return variables.contains(name) ? variables.at(name) : nullptr; },
      arguments);
  place.host = "node7";
  return place;
}

TEST(JobPlace, TheInnermostLauncherGivesTheRank) {
  EXPECT_EQ(place_with({{"SLURM_PROCID", "1"}, {"RANK", "9"}}).rank, 9);
  EXPECT_EQ(place_with({{"SLURM_PROCID", "1"}, {"OMPI_COMM_WORLD_RANK", "4"}}).rank, 4);
  EXPECT_EQ(place_with({{"RANK", "first"}}).rank, -1);
}

TEST(JobPlace, APatternNamesTheHostAndTheRank) {
  EXPECT_EQ(expand_output("t/%h-%r-%%r-%x%", place_with({{"PMI_RANK", "3"}})), "t/node7-3-%r-%x%");
  EXPECT_EQ(expand_output("%r.db", place_with({})), "node7.db");
  EXPECT_EQ(expand_output(as_pattern("/a%h%%/"), place_with({})), "/a%h%%/");
}

TEST(JobPlace, DefaultNamesDifferWhereSeveralLaunchersRun) {
  EXPECT_EQ(default_pattern("a.db", place_with({{"SLURM_PROCID", "0"}})), "a.db");
  EXPECT_EQ(
      default_pattern("a.db", place_with({{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "4"}})),
      "a-%r.db");
  EXPECT_EQ(default_pattern("a.db", place_with({}, "torchrun\0--nnodes\0001\0a.py\0"sv)), "a.db");
  EXPECT_EQ(default_pattern("a.db", place_with({}, "torchrun\0--nnodes=1:4\0a.py\0"sv)), "a-%h.db");
}

TEST(JobPlace, HostsNeverShareAFileOnANetwork) {
  const auto shared = [](const std::string&) { return true; };
  const auto local = [](const std::string&) { return false; };
  const JobPlace spread =
      place_with({{"RANK", "9"}, {"WORLD_SIZE", "16"}, {"LOCAL_WORLD_SIZE", "8"}});
  EXPECT_EQ(output_path("v1.2/run", spread, shared), "v1.2/run-node7");
  EXPECT_EQ(output_path("%r.db", spread, shared), "9-node7.db");
  EXPECT_EQ(output_path("%h.db", spread, shared), "node7.db");
  EXPECT_EQ(output_path("run.db", spread, local), "run.db");
  const JobPlace alone =
      place_with({{"RANK", "1"}, {"WORLD_SIZE", "8"}, {"LOCAL_WORLD_SIZE", "8"}});
  EXPECT_EQ(output_path("run.db", alone, shared), "run.db");
  EXPECT_FALSE(is_on_network("/proc/run.db"));
}

}  // namespace
}  // namespace gapscope::spool
