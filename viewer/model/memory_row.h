// A log of memory as the timeline shows it.
#pragma once

#include <string>

#include "trace/model/memory_stretches.h"
#include "trace/model/trace.h"

namespace gapscope::viewer {

class MemoryRow {
 public:
  /// Shows what lies in the `lifetime` of the log's process. The trace must outlive the row.
  MemoryRow(const Trace& trace, const MemoryLog& log, Interval lifetime);

  [[nodiscard]] const MemoryLog& log() const { return *log_; }
  /// "Memory, cuda:0"
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  /// The top of the scale, which is the same at any zoom.
  [[nodiscard]] int64_t highest_bytes() const { return highest_bytes_; }

  /// Those that reach into `range`, in order.
  [[nodiscard]] std::span<const MemoryStretch> within(Interval range) const;

  struct Caption {
    std::string heading;
    std::vector<std::string> lines;
  };
  /// What a tooltip says of all stretches in `range`; nothing if there are none.
  [[nodiscard]] std::optional<Caption> caption_of(Interval range) const;

 private:
  [[nodiscard]] std::string line_text(size_t line) const;
  void add_owners_at_peak(std::vector<std::string>& lines) const;

  const MemoryLog* log_;
  std::string name_;
  std::vector<MemoryStretch> stretches_;
  int64_t highest_bytes_ = 0;
};

}  // namespace gapscope::viewer
