// What is said of one event.
#pragma once

#include "viewer/model/highlight.h"
#include "viewer/model/links.h"

namespace gapscope::viewer {

struct Fact {
  std::string name;
  std::string value;
};

struct SourceLine {
  int32_t number = 0;
  std::string text;
  /// Over the whole steady state.
  analyzers::Ledger cost;
};

struct Details {
  std::string name;
  std::vector<Fact> facts;
  std::vector<Link> links;
  /// The innermost first.
  std::vector<std::string> stack;
  /// The user's line; for device work, that of its launch.
  analyzers::SourceLocation place;
  std::vector<SourceLine> source;
};

Details details_of(const Job& job, EventRef ref);

/// The whole file if it still has the recorded lines, and otherwise only those.
std::vector<SourceLine> source_around(const analyzers::Report& report,
                                      const analyzers::SourceLocation& place);

/// "train.py:88"; empty for no frame.
std::string line_name(const Trace& trace, FrameId frame);

}  // namespace gapscope::viewer
