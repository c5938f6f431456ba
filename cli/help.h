// Begins each command's help with an example. A header, so that CLI11 is compiled only once.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>

namespace gapscope::cli {

class HelpWithExample : public CLI::Formatter {
 public:
  std::string make_description(const CLI::App* command) const override {
    const std::string name = command->get_parent() != nullptr ? command->get_name() : "run";
    const auto* example = std::ranges::find_if(kExamples, [&](std::string_view words) {
      return words.substr(0, words.find(' ')) == name;
    });
    const std::string description = Formatter::make_description(command);
    return example != kExamples.end()
               ? fmt::format("Example: gapscope {}\n\n{}", *example, description)
               : description;
  }

 private:
  static constexpr auto kExamples = std::to_array<std::string_view>({
      "run python train.py --epochs 1",
      "attach 12345 --duration 30s",
      "top 12345",
      "try python train.py",
      "pause gapscope-train.db",
      "resume gapscope-train.db",
      "report gapscope-train.db --details",
      "diff before.db after.db",
      R"(sql gapscope-train.db "SELECT name, count(*) FROM events GROUP BY name")",
      "import trace.json.gz -o trace.db",
      "export gapscope-train.db -o trace.json.gz",
      "view gapscope-train.db",
      "bench mlp --quick",
      R"(check --base "python old/train.py" --head "python train.py")",
      "explain operator_loop",
      "lib",
      "doctor --python .venv/bin/python",
      "completion bash >> ~/.bashrc",
  });
};

}  // namespace gapscope::cli
