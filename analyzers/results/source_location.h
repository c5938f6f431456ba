#pragma once

#include <string>
#include <tuple>

#include "analyzers/results/fields.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// A line of the user's code; `file` is empty if it is not known.
struct SourceLocation {
  std::string file;
  int32_t line = 0;
  std::string function;
  std::string source;

  [[nodiscard]] bool known() const { return !file.empty(); }
  bool operator==(const SourceLocation& other) const {
    return file == other.file && line == other.line;
  }
  bool operator<(const SourceLocation& other) const {
    return std::tie(file, line) < std::tie(other.file, other.line);
  }
};

constexpr void describe_fields(FieldsOf<SourceLocation>, const auto& field) {
  field("file", &SourceLocation::file);
  field("line", &SourceLocation::line);
  field("function", &SourceLocation::function);
  field("source", &SourceLocation::source);
}

SourceLocation location_of(const Trace& trace, FrameId frame);

}  // namespace gapscope::analyzers
