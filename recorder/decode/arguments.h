#pragma once

#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::recorder {

/// A tensor among an operator's inputs or outputs.
struct TensorUse {
  uint64_t storage = 0;
  int32_t argument = 0;
  uint16_t scalar_type = 0;
  bool is_scalar = false;
  bool in_list = false;
};

/// Turns an operator's recorded arguments into the JSON texts of a Detail. Programs repeat their
/// shapes, so each distinct run of words is converted once; after very many, new ones get none.
class ArgumentTexts {
 public:
  struct Texts {
    StringId shapes{};
    StringId dtypes{};
  };

  explicit ArgumentTexts(Trace& trace) : trace_(&trace) {}
  /// Appends the tensors whose storage is known to `uses`, if that is given.
  Texts of(std::string_view recorded, std::vector<TensorUse>* uses = nullptr);

 private:
  Trace* trace_;
  std::string words_;
  std::deque<std::string> seen_words_;
  tsl::robin_map<std::string_view, Texts> texts_;  // by those
};

}  // namespace gapscope::recorder
