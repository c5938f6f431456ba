// Where and how the trials of one `try` run.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "process/layer/layer.h"

namespace gapscope::tryout {

struct Workplace {
  std::vector<std::string> command;
  std::filesystem::path collector;
  /// Of the planner, and of what runs inside a trial.
  std::filesystem::path python_folder;
  std::string python;
  /// It is removed at the end.
  std::filesystem::path scratch;
  process::LayerKind layer{};
  int64_t start_ns = 0;  // on CLOCK_MONOTONIC
  int64_t limit_ns = 0;
  std::function<void(const std::string&)> show_task;

  /// The moment at which that share of the time limit has passed.
  [[nodiscard]] int64_t after_share(double share) const;

  /// A new layer, through which the compilers' caches and `shared` are written for real.
  [[nodiscard]] process::WriteLayer new_layer(const std::filesystem::path& shared) const;
  /// The user's command, with the experiment trackers off.
  [[nodiscard]] process::Command quiet_command() const;
};

/// A discarded value if the file is missing or malformed.
nlohmann::json read_json(const std::filesystem::path& file);
std::string read_bytes(const std::filesystem::path& file);
/// Throws InputError.
void write_json(const std::filesystem::path& file, const nlohmann::json& value);

/// Why the running trials must be ended, as a clause; empty while memory and disk have room.
std::string lack_of_room(const std::filesystem::path& scratch);

/// "it exited with code 1 (ValueError: ...)"
std::string failure_of(const process::Outcome& outcome);

}  // namespace gapscope::tryout
