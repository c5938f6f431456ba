#include "viewer/window/options.h"

#include <charconv>

#include "base/error.h"

namespace gapscope::viewer {
namespace {

template <typename Number>
std::optional<Number> number_within(std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && number >= least && number <= most ? std::optional(number) : std::nullopt;
}

}  // namespace

Options options_from(std::span<char* const> words) {
  // In the order of cli/view.cpp; one that was not given is empty.
  enum Word : size_t { compared, screenshot, size, scale, state, other_ways, first_trace };
  if (words.size() < first_trace) throw InputError("start the viewer with `gapscope view TRACE`");
  Options options{.traces = {words.begin() + first_trace, words.end()},
                  .compared = words[compared],
                  .screenshot = words[screenshot],
                  .state = words[state],
                  .other_ways = words[other_ways]};
  if (const std::string text = words[size]; !text.empty()) {
    const size_t by = text.find('x');
    const auto width = number_within(std::string_view(text).substr(0, by), 640, 8192);
    const auto height = number_within(std::string_view(text).substr(by + 1), 400, 8192);
    if (by == std::string::npos || !width || !height)
      throw InputError("--size " + text + " is no size; give one from 640x400 to 8192x8192");
    options.width = *width;
    options.height = *height;
  }
  if (const std::string text = words[scale]; !text.empty()) {
    options.scale = number_within(text, 0.5F, 4.0F);
    if (!options.scale)
      throw InputError("--scale " + text + " is no factor; give one from 0.5 to 4");
  }
  if (options.traces.empty() && !(options.screenshot.empty() && options.compared.empty()))
    throw InputError("no trace was given; name one, as in `gapscope view run.db`");
  return options;
}

}  // namespace gapscope::viewer
