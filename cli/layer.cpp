#include "cli/layer.h"

#include <fmt/format.h>
#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/text.h"
#include "process/layer/launch.h"

namespace gapscope::cli {
namespace {

[[noreturn]] void refuse_layer_arguments() {
  throw InputError(
      "bad arguments; use gapscope layer none|overlay|redirect FOLDER [--shared DIR]... "
      "[--env NAME=VALUE]... -- COMMAND...");
}

}  // namespace

int run_in_layer(const std::vector<std::string>& arguments) {
  try {
    if (arguments.size() < 2) refuse_layer_arguments();
    process::WriteLayer layer{from_name<process::LayerKind>(arguments[0]), arguments[1]};
    // A misspelt kind must not read as none.
    if (name_of(layer.kind) != arguments[0]) refuse_layer_arguments();
    process::Command command;
    auto word = arguments.begin() + 2;
    for (; arguments.end() - word >= 2 && *word != "--"; word += 2) {
      const std::string& value = word[1];
      const size_t equals = value.find('=');
      if (*word == "--shared") {
        layer.shared.emplace_back(value);
      } else if (*word == "--env" && equals != std::string::npos) {
        command.environment[value.substr(0, equals)] = value.substr(equals + 1);
      } else {
        refuse_layer_arguments();
      }
    }
    if (arguments.end() - word < 2) refuse_layer_arguments();
    command.words.assign(word + 1, arguments.end());
    process::become_in_layer(layer, command);
  } catch (const std::exception& error) {
    fmt::print(stderr, "gapscope: {}\n", printable(error.what()));
  }
  return 127;
}

}  // namespace gapscope::cli
