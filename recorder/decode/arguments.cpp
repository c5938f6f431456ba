#include "recorder/decode/arguments.h"

#include <fmt/format.h>

#include "recorder/spool/reader.h"

namespace gapscope::recorder {
namespace {

using spool::ArgumentWord;

/// PyTorch only ever appends to its numbering.
std::string dtype_name(uint16_t scalar_type) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"uint8",           "int8",
                                       "int16",           "int32",
                                       "int64",           "float16",
                                       "float32",         "float64",
                                       "complex32",       "complex64",
                                       "complex128",      "bool",
                                       "qint8",           "quint8",
                                       "qint32",          "bfloat16",
                                       "quint4x2",        "quint2x4",
                                       "bits1x8",         "bits2x4",
                                       "bits4x2",         "bits8",
                                       "bits16",          "float8_e5m2",
                                       "float8_e4m3fn",   "float8_e5m2fnuz",
                                       "float8_e4m3fnuz", "uint16",
                                       "uint32",          "uint64"});
  return scalar_type < kNames.size() ? std::string(kNames[scalar_type])
                                     : fmt::format("scalar type {}", scalar_type);
}

struct Argument {
  std::string shape;
  std::string dtype;
};

Argument take_tensor(ArgumentWord head, RecordBytes& words) {
  if (head.tag != ArgumentWord::Tag::tensor) return {"[]", ""};
  std::vector<int64_t> sizes;
  while (sizes.size() < head.count) {
    const auto size = words.take<int64_t>();
    if (!size) break;
    sizes.push_back(*size);
  }
  return {fmt::format("[{}]", fmt::join(sizes, ",")), dtype_name(head.scalar_type)};
}

/// A list's dtype is that of its first tensor.
Argument take_list(ArgumentWord head, RecordBytes& words) {
  std::vector<std::string> shapes;
  std::string dtype;
  while (shapes.size() < head.count) {
    const auto word = words.take<ArgumentWord>();
    if (!word) break;
    Argument item = take_tensor(*word, words);
    shapes.push_back(std::move(item.shape));
    if (dtype.empty()) dtype = item.dtype;
  }
  return {fmt::format("[{}]", fmt::join(shapes, ",")), dtype};
}

/// Copies the words that describe shapes, leaving out addresses, which hardly ever repeat.
std::string_view without_storages(RecordBytes recorded, std::string& buffer,
                                  std::vector<TensorUse>* uses) {
  using Tag = ArgumentWord::Tag;
  if (buffer.size() < recorded.rest().size()) buffer.resize(recorded.rest().size());
  char* end = buffer.data();
  int32_t argument = -1;
  uint32_t items_left = 0;
  while (const auto head = recorded.take<ArgumentWord>()) {
    const bool in_list = items_left > 0;
    items_left -= in_list ? 1 : 0;
    argument += in_list ? 0 : 1;
    if (head->tag == Tag::list) items_left = head->count;
    const bool is_stored = head->tag == Tag::stored_tensor;
    const ArgumentWord kept{is_stored ? Tag::tensor : head->tag, head->scalar_type, head->count};
    std::memcpy(end, &kept, sizeof(kept));
    end += sizeof(kept);
    if (kept.tag != Tag::tensor) continue;
    end = std::ranges::copy(recorded.take_padded(head->count * sizeof(int64_t)), end).out;
    const auto storage = is_stored ? recorded.take<uint64_t>() : std::nullopt;
    if (storage && uses != nullptr) {
      uses->push_back({*storage, argument, head->scalar_type, head->count == 0, in_list});
    }
  }
  return {buffer.data(), end};
}

}  // namespace

ArgumentTexts::Texts ArgumentTexts::of(std::string_view recorded, std::vector<TensorUse>* uses) {
  const std::string_view words = without_storages(RecordBytes(recorded), words_, uses);
  if (words.empty()) return {};
  if (const auto known = texts_.find(words); known != texts_.end()) return known->second;
  constexpr size_t kMostShapes = 200'000;
  if (texts_.size() == kMostShapes) {
    trace_->capture.warnings["the operators had too many shapes, so some later ones have none"] = 1;
    return {};
  }
  std::vector<std::string> shapes;
  std::vector<std::string> dtypes;
  RecordBytes rest(words);
  while (const auto head = rest.take<ArgumentWord>()) {
    Argument argument =
        head->tag == ArgumentWord::Tag::list ? take_list(*head, rest) : take_tensor(*head, rest);
    shapes.push_back(std::move(argument.shape));
    dtypes.push_back(fmt::format("\"{}\"", argument.dtype));
  }
  StringPool& strings = trace_->strings;
  return texts_[seen_words_.emplace_back(words)] = {
             strings.intern(fmt::format("[{}]", fmt::join(shapes, ","))),
             strings.intern(fmt::format("[{}]", fmt::join(dtypes, ",")))};
}

}  // namespace gapscope::recorder
