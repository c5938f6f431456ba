// A floor's options. They are parsed by hand, since CLI11 takes longer to compile than the floors.
#pragma once

#include <algorithm>
#include <charconv>
#include <climits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gapscope::workloads::floors {

constexpr std::string_view kUsage =
    R"(The MLP and HMC in plain C++. Google Benchmark's --benchmark_* options also work.

  --workload mlp|hmc   Required
  --variant cpp
  --device cpu
  --seconds NUMBER     To time steps for
  --steps COUNT        To time, in place of --seconds
  --batch COUNT        Of the MLP
  --dimensions COUNT   Of HMC
  --moments            Estimate them; this is timed too, and needs --steps
)";

struct Options {
  std::string workload;
  double seconds = 2;
  int steps = 0;
  int batch = 1024;
  int dimensions = 1;
  bool moments = false;
  bool wants_help = false;
};

template <typename Number>
Number number_in(const std::string& name, const std::string& text, Number least, Number most) {
  Number number{};
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !(number >= least && number <= most))
    throw std::invalid_argument(name + " cannot be `" + text + "`; see --help");
  return number;
}

/// Leaves in `words` the first, and those that are not ours. Throws std::invalid_argument.
inline Options take_options(std::vector<char*>& words) {
  Options options;
  bool has_seconds = false;
  const std::vector<char*> all = std::exchange(words, {words.front()});
  for (size_t i = 1; i < all.size(); ++i) {
    const std::string word = all[i];
    const std::string name = word.substr(0, word.find('='));
    const auto value = [&]() -> std::string {
      if (name != word) return word.substr(name.size() + 1);
      return ++i < all.size() ? all[i] : "";
    };
    const auto one_of = [&](std::initializer_list<std::string_view> choices) {
      std::string text = value();
      if (std::ranges::count(choices, text) == 0)
        throw std::invalid_argument(name + " cannot be `" + text + "`; see --help");
      return text;
    };
    if (name == "--workload") {
      options.workload = one_of({"mlp", "hmc"});
    } else if (name == "--variant") {
      one_of({"cpp"});
    } else if (name == "--device") {
      one_of({"cpu"});
    } else if (name == "--seconds") {
      options.seconds = number_in(name, value(), 1e-9, 1e5);
      has_seconds = true;
    } else if (name == "--steps") {
      options.steps = number_in(name, value(), 1, INT_MAX);
    } else if (name == "--batch") {
      options.batch = number_in(name, value(), 1, INT_MAX);
    } else if (name == "--dimensions") {
      options.dimensions = number_in(name, value(), 1, INT_MAX);
    } else if (word == "--moments") {
      options.moments = true;
    } else if (word == "--help" || word == "-h") {
      return {.wants_help = true};
    } else {
      words.push_back(all[i]);
    }
  }
  if (options.workload.empty()) throw std::invalid_argument("--workload is required");
  if (has_seconds && options.steps > 0) throw std::invalid_argument("--seconds excludes --steps");
  if (options.moments && options.steps == 0)
    throw std::invalid_argument("--moments requires --steps");
  return options;
}

}  // namespace gapscope::workloads::floors
