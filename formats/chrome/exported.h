#pragma once

#include "formats/events/builder.h"
#include "formats/json/json_cursor.h"

namespace gapscope::formats {

/// Reads the records of a file that `export_perfetto` wrote, whose model rows restore the trace.
class ExportedEvents {
 public:
  ExportedEvents(TraceBuilder& builder, const JsonCursor& cursor)
      : builder_(builder), cursor_(cursor) {}

  /// Whether this is the record with which an export begins.
  static bool begins_with(const JsonRecord& record);

  void add(const JsonRecord& record);

 private:
  void add_event(const JsonRecord& record);
  void add_row(std::string_view json);

  TraceBuilder& builder_;
  const JsonCursor& cursor_;
  int64_t origin_ns_ = 0;
};

}  // namespace gapscope::formats
