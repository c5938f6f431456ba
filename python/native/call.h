// The C++ half of the Python package: it loads and analyses traces, and merges the summaries of a
// job. Python calls it through ctypes, so that one build serves every version. Results cross as
// rendered text or JSON, and events as whole columns, so a new field of the report needs no
// binding.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "analyzers/analyze.h"
#include "analyzers/diff/diff.h"

namespace gapscope::python {

using Texts = std::vector<std::string>;

/// Arguments or a result. Python holds it by its address.
struct Value {  // NOLINT(bugprone-exception-escape): moving a report allocates
  Texts texts;
  std::variant<std::monostate, Trace, analyzers::Report, analyzers::Diff> object;
};

/// Replaces the texts of a question with those of its answer; false if Python has raised.
using Callback = bool (*)(Value* question);

struct Call {
  /// Throws if Python has raised.
  [[nodiscard]] Texts ask(Texts question) const;

  template <typename Object>
  [[nodiscard]] const Object& object(size_t index) const {
    return std::get<Object>(objects.at(index)->object);
  }

  Texts texts;
  std::vector<const Value*> objects;
  Callback callback = nullptr;
};

/// By the names that python/gapscope/_native.py uses.
using Functions = std::map<std::string_view, Value (*)(const Call&)>;

Functions trace_functions();
Functions job_functions();

}  // namespace gapscope::python
