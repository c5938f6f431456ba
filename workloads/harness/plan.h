#pragma once

#include "workloads/harness/results.h"

namespace gapscope::workloads {

/// What the user asks for. An empty list stands for all.
struct Request {
  Words workloads;
  Words variants;
  /// For every program.
  Words arguments;
  bool is_quick = false;
  bool sweeps = false;
  std::string python;
};

/// The cases to run, with each variant's command or the reason to skip it. Throws InputError if the
/// request matches nothing.
std::vector<Case> plan(const std::vector<Catalog>& catalogs, const Request& request,
                       const Settings& settings);

}  // namespace gapscope::workloads
