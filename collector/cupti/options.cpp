#include "collector/cupti/options.h"

#include <algorithm>
#include <array>

#include "collector/core/settings.h"

namespace gapscope::collector::cupti {

Options options_from_environment() {
  using Word = std::pair<std::string_view, bool Options::*>;
  constexpr auto kWords = std::to_array<Word>({{"off", &Options::off},
                                               {"no-nvtx", &Options::no_nvtx},
                                               {"no-lines", &Options::no_lines},
                                               {"no-syncs", &Options::no_syncs},
                                               {"all-syncs", &Options::all_syncs},
                                               {"all-calls", &Options::all_calls},
                                               {"whole-graphs", &Options::whole_graphs},
                                               {"window", &Options::window},
                                               {"whole", &Options::whole}});
  Options options;
  if (const char* folder = environment_value("GAPSCOPE_CUPTI_DUMP")) options.dump_folder = folder;
  const char* text = environment_value("GAPSCOPE_CUDA");
  for (std::string_view list = text != nullptr ? text : ""; !list.empty();) {
    const std::string_view word = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), word.size() + 1));
    if (const auto* known = std::ranges::find(kWords, word, &Word::first); known != kWords.end()) {
      options.*known->second = true;
    } else {
      options.unknown_word = word;
    }
  }
  return options;
}

}  // namespace gapscope::collector::cupti
