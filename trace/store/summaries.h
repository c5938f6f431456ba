// What a long trace stores of its own analysis, so that it can be shown before it has been read.
// It is only a head start: the events remain the truth.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gapscope::inline trace {

struct SummaryRows {
  std::string answer;  // JSON
  /// The table `step_summaries`, row after row.
  std::vector<int64_t> step_values;
};

/// Does nothing unless the file still has the `events` that were summarised.
void write_summaries(const std::filesystem::path& path, int64_t events,
                     const std::vector<std::string>& step_columns, const SummaryRows& rows);

/// Nothing if the trace has none. Throws InputError if they lack one of the columns.
std::optional<SummaryRows> read_summaries(const std::filesystem::path& path,
                                          const std::vector<std::string>& step_columns);

}  // namespace gapscope::inline trace
