// What those wait for who use a model: a service's requests, and generated tokens.
#pragma once

#include <cstdint>
#include <map>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"

namespace gapscope::analyzers {

/// Durations to three digits, so that those of ranks and segments add up in bounded memory.
struct Histogram {
  std::map<int64_t, int64_t> counts;

  void add(int64_t ns);
  [[nodiscard]] int64_t count() const;
  /// The least duration that this share of them do not exceed; 0 for none.
  [[nodiscard]] int64_t quantile_ns(double share) const;
};

constexpr void describe_fields(FieldsOf<Histogram>, const auto& field) {
  field("counts", &Histogram::counts);
}

int64_t to_three_digits(int64_t ns);

/// Where requests' time goes. Those that run at once each count theirs.
struct RequestTime {
  Ledger ledger;
  /// The part of the ledger's `wait` that is for Python's global interpreter lock.
  int64_t gil_ns = 0;
};

constexpr void describe_fields(FieldsOf<RequestTime>, const auto& field) {
  field("ledger", &RequestTime::ledger);
  field("gil_ns", &RequestTime::gil_ns);
}

struct Requests {
  Histogram latencies;
  RequestTime all;
  /// Of the slowest twentieth.
  RequestTime slowest;
  int64_t most_at_once = 0;
};

constexpr void describe_fields(FieldsOf<Requests>, const auto& field) {
  field("latencies", &Requests::latencies);
  field("all", &Requests::all);
  field("slowest", &Requests::slowest);
  field("most_at_once", &Requests::most_at_once, kLargest);
}

struct Generation {
  Histogram first_token;
  Histogram later_tokens;
};

constexpr void describe_fields(FieldsOf<Generation>, const auto& field) {
  field("first_token", &Generation::first_token);
  field("later_tokens", &Generation::later_tokens);
}

}  // namespace gapscope::analyzers
