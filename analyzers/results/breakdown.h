// Where the time went: by category, activity, line and operator.
#pragma once

#include <map>
#include <string>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

/// A ledger and its splits, each of which adds up to it.
struct Breakdown {
  Ledger ledger;
  TimeBy<Activity> activities;
  std::map<SourceLocation, Ledger> lines;
  /// By outermost operator; the empty name is the time outside any.
  std::map<std::string, Ledger> operators;
};

constexpr void describe_fields(FieldsOf<Breakdown>, const auto& field) {
  field("ledger", &Breakdown::ledger);
  field("activities", &Breakdown::activities);
  field("lines", &Breakdown::lines);
  field("operators", &Breakdown::operators);
}

}  // namespace gapscope::analyzers
