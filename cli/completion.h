// Shell completion. Each shell's script asks `gapscope complete`, so none can fall behind the
// options. A header, so that CLI11 is compiled only once.
#pragma once

#include <CLI/CLI.hpp>
#include <span>

namespace gapscope::cli {

/// Where there is no candidate, each shell offers files.
inline std::string_view completion_script(std::string_view shell) {
  if (shell == "fish") {
    return R"sh(complete -c gapscope -a '(gapscope complete (commandline -opc)[2..] "$(commandline -ct)")'
)sh";
  }
  if (shell == "zsh") {
    return R"sh(_gapscope() {
  local -a found=(${(f)"$(gapscope complete "${(@)words[2,CURRENT]}")"})
  (($#found)) && compadd -a found || _files
}
(($+functions[compdef])) || { autoload -U compinit && compinit; }
compdef _gapscope gapscope
)sh";
  }
  return R"sh(_gapscope() { mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete "${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _gapscope gapscope
)sh";
}

/// Those of a type that CLI11 shows as "TEXT:{text,json}".
inline std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t start = type.find('{');
  if (start == std::string::npos) return {};
  return CLI::detail::split(type.substr(start + 1, type.find('}') - start - 1), ',');
}

/// What may follow `words`, which begin with the command's name.
inline std::vector<std::string> candidates_after(const CLI::App& command,
                                                 std::span<const std::string> words,
                                                 bool wants_option) {
  const bool starts_program = command.get_option_no_throw("COMMAND") != nullptr;
  const CLI::Option* awaiting = nullptr;
  for (const std::string& word : words.subspan(1)) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    if (word == "--" || (starts_program && !word.starts_with('-'))) return {};
    const CLI::Option* option = word.starts_with('-') ? command.get_option_no_throw(word) : nullptr;
    if (option != nullptr && option->get_items_expected_min() > 0) awaiting = option;
  }
  if (awaiting != nullptr) return choices_of(*awaiting);
  std::vector<std::string> candidates;
  for (const CLI::Option* option : command.get_options()) {
    if (wants_option) {
      for (const std::string& name : option->get_lnames()) candidates.push_back("--" + name);
    } else if (option->get_positional()) {
      std::ranges::copy(choices_of(*option), std::back_inserter(candidates));
    }
  }
  return candidates;
}

/// One on each line, for the last of the words after "gapscope", which may be empty.
inline std::string completions(const CLI::App& app, std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  std::vector<std::string> candidates;
  if (words.size() == 1 && typed.starts_with('-')) candidates = {"--help", "--version"};
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    if (words.size() == 1) {
      candidates.push_back(command->get_name());
    } else if (command->get_name() == words.front()) {
      candidates =
          candidates_after(*command, words.first(words.size() - 1), typed.starts_with('-'));
    }
  }
  std::string lines;
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(typed)) lines += candidate + "\n";
  }
  return lines;
}

}  // namespace gapscope::cli
