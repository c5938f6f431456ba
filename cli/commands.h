// The subcommands. main.cpp parses the command line and calls one, which only joins the layers
// below and writes to the terminal. Each returns the exit code, or throws InputError.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "recorder/spool/limits.h"
#include "render/render.h"

namespace gapscope::cli {

struct RunOptions {
  std::vector<std::string> command;
  std::string output;
  bool full = false;
  std::string budget;
  std::vector<std::string> user_code;
  recorder::Limits limits;
};
int run(const RunOptions& options);

/// Pauses or resumes the run that is being recorded to `trace`.
int set_paused(const std::filesystem::path& trace, bool paused);

/// Several files, or the files of a folder, are the ranks of one job.
int report(const std::vector<std::filesystem::path>& traces, render::Format format, bool details);

/// Each side is a trace, or a folder of one job's.
int diff(const std::filesystem::path& before, const std::filesystem::path& after,
         std::optional<analyzers::DiffBasis> basis, render::Format format);

int import_trace(const std::filesystem::path& trace, const std::filesystem::path& output);
/// `format` is "perfetto" or "speedscope", or empty to go by the name of `output`.
int export_trace(const std::filesystem::path& trace, const std::filesystem::path& output,
                 const std::string& format);

/// `format` is "table", "csv" or "json".
int sql(const std::filesystem::path& trace, const std::string& query, const std::string& format);

int doctor(const std::string& python);

/// The recorder that a bare LD_PRELOAD starts; `root` is "pid:start ticks".
int serve_as_recorder(const std::filesystem::path& folder, std::filesystem::path output,
                      const std::string& root);

}  // namespace gapscope::cli
