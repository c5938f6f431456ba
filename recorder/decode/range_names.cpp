#include "recorder/decode/range_names.h"

#include "frameworks/frameworks.h"
#include "trace/model/left_out.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kSpareNames = 1000;

std::string without_numbers(std::string_view name) {
  std::string shorter;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !shorter.ends_with('#')) shorter += is_digit ? '#' : letter;
  }
  return shorter;
}

}  // namespace

size_t RangeNames::most_names() {
  if (trace_->metadata.contains(kThinnedSinceKey))
    most_names_ = std::min(most_names_, labels_.size() + kSpareNames);
  return most_names_;
}

LabelId RangeNames::label_of(std::string name) {
  auto known = labels_.find(name);
  if (known == labels_.end() && labels_.size() >= most_names()) {
    trace_->capture.warnings["the ranges had too many names, so later ones have # for numbers"] = 1;
    name = without_numbers(name);
    if (!labels_.contains(name) && labels_.size() >= most_names_ + kSpareNames)
      name = "other ranges";
    known = labels_.find(name);
  }
  if (known != labels_.end()) return known->second;
  return labels_[name] = frameworks::label_in(*trace_, EventKind::range, name);
}

}  // namespace gapscope::recorder
