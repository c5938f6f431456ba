#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// Where each event is drawn. Perfetto discards an event that overlaps another on its row without
/// nesting in it, so such events go to further rows.
struct RowLayout {
  struct Group {
    int64_t pid = 0;
    std::string name;
  };
  struct Row {
    int64_t pid = 0;
    int64_t tid = 0;
    std::string name;
  };

  std::vector<Group> groups;  // each process, and each device of each process
  std::vector<Row> rows;
  std::vector<uint32_t> order;  // events by track and time, outer ones first
  std::vector<uint32_t> row_of_event;
  std::vector<int64_t> pid_of_memory_log;
};

RowLayout lay_out_rows(const Trace& trace);

}  // namespace gapscope::formats
