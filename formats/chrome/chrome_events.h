#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/chrome/chrome_lanes.h"
#include "formats/chrome/kineto_events.h"
#include "formats/chrome/kineto_memory.h"
#include "formats/events/builder.h"
#include "formats/json/json_cursor.h"

namespace gapscope::formats {

/// A time or duration of an event in nanoseconds. Fails at the cursor unless it is a number.
int64_t event_time_ns(const JsonCursor& cursor, const JsonRecord& record, Field field);

/// Turns the records of a Chrome trace, from PyTorch, XLA or any other writer, into events.
class ChromeEvents {
 public:
  ChromeEvents(TraceBuilder& builder, const JsonCursor& cursor)
      : builder_(builder),
        cursor_(cursor),
        lanes_(builder),
        kineto_(builder, lanes_),
        memory_(builder, lanes_) {}

  void add(const JsonRecord& record);
  void finish();

 private:
  /// An event that is not PyTorch's. What it means depends on the name of its process, which may
  /// come later; until then the event has no label, and its `stack` is the id of one of these.
  struct Foreign {
    StringId name{};
    StringId kernel_details{};
    StringId memcpy_details{};
    StringId memset_details{};
    StringId hlo_op{};
    StringId hlo_module{};
    uint32_t is_step = 0;
    uint32_t is_tensorflow_op = 0;
    bool operator==(const Foreign&) const = default;
  };

  Event describe(const JsonRecord& record);
  void keep(const Event& event, uint32_t external_id);
  void add_metadata(const JsonRecord& record);
  void add_edge(const JsonRecord& record, bool begins, bool is_async);
  void close_edges();
  void interpret_foreign_events();
  void drop_unlabelled_events();

  TraceBuilder& builder_;
  const JsonCursor& cursor_;
  ChromeLanes lanes_;
  KinetoEvents kineto_;
  KinetoMemory memory_;
  bool saw_kineto_ = false;
  std::vector<uint32_t> external_ids_;  // by event

  /// The start or the end of an event that was written as two records.
  struct Edge {
    Event event;
    bool begins = false;
  };
  std::map<std::string, std::vector<Edge>> edges_;  // by thread, or by asynchronous id
  InternTable<StackId, Foreign> foreign_;
};

}  // namespace gapscope::formats
