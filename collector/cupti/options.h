#pragma once

#include <string>

namespace gapscope::collector::cupti {

/// What GAPSCOPE_CUDA and GAPSCOPE_CUPTI_DUMP ask for; docs/cuda.md lists the words.
struct Options {
  bool off = false;
  bool no_nvtx = false;
  bool no_lines = false;
  bool no_syncs = false;
  bool all_syncs = false;
  bool all_calls = false;
  bool whole_graphs = false;
  bool window = false;
  bool whole = false;
  std::string dump_folder;
  std::string unknown_word;
};

Options options_from_environment();

}  // namespace gapscope::collector::cupti
