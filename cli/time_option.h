#pragma once

#include <CLI/CLI.hpp>

#include "recorder/spool/limits.h"

namespace gapscope::cli {

/// An option that takes a time above zero, with any of the units that `run --duration` has.
CLI::Option* add_time_option(CLI::App& command, const char* name, auto& time_s,
                             const char* description) {
  const auto store = [&time_s](const std::string& text) {
    time_s = 1e-9 * static_cast<double>(recorder::parse_duration_ns(text).value_or(0));
  };
  return command.add_option_function<std::string>(name, store, description)
      ->check([](const std::string& text) {
        return recorder::parse_duration_ns(text) ? "" : recorder::kDurationAdvice;
      })
      ->type_name("TIME");
}

}  // namespace gapscope::cli
