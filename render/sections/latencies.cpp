// How long a service's requests and generated tokens take.
#include <fmt/format.h>

#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::string where_it_goes(const analyzers::RequestTime& time) {
  analyzers::Ledger rest = time.ledger;
  rest[analyzers::Category::wait] -= time.gil_ns;
  std::vector<std::pair<int64_t, std::string>> parts = {{time.gil_ns, "waiting for the GIL"}};
  for (const analyzers::Category category : rest.ranked())
    parts.emplace_back(rest[category], spoken(category));
  std::ranges::stable_sort(parts, std::greater(), &std::pair<int64_t, std::string>::first);
  std::vector<std::string> shown;
  for (const auto& [ns, name] : parts) {
    if (const double share = ratio(ns, time.ledger.total_ns()); share >= 0.05)
      shown.push_back(percent(share) + " " + name);
  }
  return fmt::format("{}", fmt::join(shown, ", "));
}

Section requests_table(const analyzers::Requests& requests) {
  if (requests.latencies.count() == 0) return {};
  Section section{"Requests"};
  section.paragraphs = {
      fmt::format("Latency is {} at the median and {} at p99, with {}.",
                  duration(requests.latencies.quantile_ns(0.5)),
                  duration(requests.latencies.quantile_ns(0.99)),
                  requests.most_at_once > 1 ? fmt::format("up to {} at once", requests.most_at_once)
                                            : "one at a time"),
      fmt::format("The slowest 5% spend it on {}.", where_it_goes(requests.slowest))};
  // Alone, their time is that of the ledger.
  if (requests.most_at_once > 1)
    section.paragraphs.insert(section.paragraphs.begin() + 1,
                              fmt::format("Each spends it on {}.", where_it_goes(requests.all)));
  return section;
}

Section generation_table(const analyzers::Generation& generation) {
  if (generation.first_token.count() == 0 || generation.later_tokens.count() == 0) return {};
  return {.heading = "Generation",
          .paragraphs = {fmt::format(
              "The first token takes {} at the median and {} at p99; each later one {} and {}.",
              duration(generation.first_token.quantile_ns(0.5)),
              duration(generation.first_token.quantile_ns(0.99)),
              duration(generation.later_tokens.quantile_ns(0.5)),
              duration(generation.later_tokens.quantile_ns(0.99)))}};
}

std::vector<Section> latencies_tables(const ReportContext& context) {
  return {requests_table(context.report.requests), generation_table(context.report.generation)};
}

Json quantiles_json(const analyzers::Histogram& durations) {
  return {{"count", durations.count()},
          {"p50_ns", durations.quantile_ns(0.5)},
          {"p99_ns", durations.quantile_ns(0.99)}};
}

Json latencies_json(const ReportContext& context) {
  const analyzers::Requests& requests = context.report.requests;
  const analyzers::Generation& generation = context.report.generation;
  Json json = {{"requests", nullptr}, {"generation", nullptr}};
  if (requests.latencies.count() > 0) {
    json["requests"] =
        joined(joined(quantiles_json(requests.latencies), json_of(requests.all)),
               {{"most_at_once", requests.most_at_once}, {"slowest", json_of(requests.slowest)}});
  }
  if (generation.later_tokens.count() > 0) {
    json["generation"] = {{"first_token", quantiles_json(generation.first_token)},
                          {"later_tokens", quantiles_json(generation.later_tokens)}};
  }
  return json;
}

}  // namespace

const ReportSection kLatenciesSection{latencies_tables, latencies_json};

}  // namespace gapscope::render
