// What was compiled, why it was compiled again, and where the compiler had to give up.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

constexpr std::string_view kGraphBreakName = "graph break";
/// A driver loading kernels, which every program on a GPU begins with.
constexpr std::string_view kDeviceLoadingName = "CUDA loading";

struct RecompileReason {
  std::string text;
  int64_t count = 0;
};

constexpr void describe_fields(FieldsOf<RecompileReason>, const auto& field) {
  field("text", &RecompileReason::text, ReportedAs{"reason"});
  field("count", &RecompileReason::count);
}

/// All compiles of one function that one line called for.
struct CompiledFunction {
  int64_t count = 0;
  int64_t duration_ns = 0;
  /// The part that fell into the steady state.
  int64_t steady_count = 0;
  int64_t steady_ns = 0;
  /// Each moment is its innermost phase's. Time outside any phase is left out.
  std::map<std::string, int64_t> phases_ns;
  std::vector<RecompileReason> reasons;  // in the order of their first appearance

  void add(const RecompileReason& reason);
  CompiledFunction& operator+=(const CompiledFunction& other);
};

constexpr void describe_fields(FieldsOf<CompiledFunction>, const auto& field) {
  field("count", &CompiledFunction::count);
  field("duration_ns", &CompiledFunction::duration_ns);
  field("steady_count", &CompiledFunction::steady_count);
  field("steady_ns", &CompiledFunction::steady_ns);
  field("phases_ns", &CompiledFunction::phases_ns, ReportedAs{"phases"});
  field("reasons", &CompiledFunction::reasons, ReportedAs{"recompiles"});
}

/// Over the whole run, since most compiles belong to its start-up.
struct Compiles {
  /// By the function's name and the line that called it.
  std::map<std::pair<std::string, SourceLocation>, CompiledFunction> functions;
  /// By line and reason: how often the compiler met it, not how often it ran.
  std::map<std::pair<SourceLocation, std::string>, int64_t> graph_breaks;

  Compiles& operator+=(const Compiles& other);
};

constexpr void describe_fields(FieldsOf<Compiles>, const auto& field) {
  field("functions", &Compiles::functions);
  field("graph_breaks", &Compiles::graph_breaks);
}

}  // namespace gapscope::analyzers
