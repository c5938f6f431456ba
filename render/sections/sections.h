// A report says the same thing twice: briefly for people, and in full as JSON. So that the two
// stay together, each subject has one file here with both, which defines a `ReportSection`. Its
// line in the table below puts it into every format. slow_steps.cpp is a short example.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzers/results/report.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "render/document/document.h"
#include "render/json/values.h"
#include "render/phrases/phrases.h"

namespace gapscope::render {

/// In the order in which people read them.
// clang-format off
#define GAPSCOPE_REPORT_SECTIONS(ROW) \
  ROW(kOutOfMemorySection)            \
  ROW(kStallSection)                  \
  ROW(kPhasesSection)                 \
  ROW(kLatenciesSection)              \
  ROW(kLedgerSection)                 \
  ROW(kFindingsSection)               \
  ROW(kTrendSection)                  \
  ROW(kMemorySection)                 \
  ROW(kSlowStepsSection)              \
  ROW(kJobSection)                    \
  ROW(kActivitiesSection)             \
  ROW(kEfficiencySection)             \
  ROW(kStepsSection)                  \
  ROW(kFunctionsSection)              \
  ROW(kModulesSection)                \
  ROW(kBreakdownSection)              \
  ROW(kCompilesSection)               \
  ROW(kWaitsSection)                  \
  ROW(kDeviceSection)                 \
  ROW(kSettingsSection)               \
  ROW(kCaptureSection)
// clang-format on

struct ReportContext {
  explicit ReportContext(const analyzers::Report& whole) : report(whole), name(whole) {}

  /// "41%", of the steady state.
  [[nodiscard]] std::string share(int64_t ns) const { return percent(ratio(ns, report.steady_ns)); }
  /// Likewise of the whole run.
  [[nodiscard]] std::string run_share(int64_t ns) const {
    return percent(ratio(ns, report.run_ns()));
  }
  /// "12 s", for a time summed over the ranks.
  [[nodiscard]] std::string per_rank(int64_t ns) const {
    return duration(ns / std::ssize(report.ranks));
  }
  /// "1.20 ms", for a time summed over all steps.
  [[nodiscard]] std::string per_step(int64_t ns) const {
    return duration(ns / report.step_count());
  }

  const analyzers::Report& report;
  LocationNamer name;
};

struct ReportSection {
  /// For text, Markdown, HTML and the viewer, which pass over one that is empty.
  std::vector<Section> (*tables)(const ReportContext& context);
  /// An object, whose keys join the report's. They are a public contract, described in
  /// docs/report.md: add to them, rename nothing.
  Json (*json)(const ReportContext& context);
};

#define GAPSCOPE_DECLARE(section) extern const ReportSection section;
GAPSCOPE_REPORT_SECTIONS(GAPSCOPE_DECLARE)
#undef GAPSCOPE_DECLARE

#define GAPSCOPE_ADDRESS(section) &(section),
inline constexpr std::array kReportSections = {GAPSCOPE_REPORT_SECTIONS(GAPSCOPE_ADDRESS)};
#undef GAPSCOPE_ADDRESS

}  // namespace gapscope::render
