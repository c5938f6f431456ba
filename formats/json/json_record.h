// Reads one JSON value, keeping the members that the importers use.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/input/numbers.h"

namespace gapscope::formats {

enum class Field : uint8_t {
  none,
  value,  // the value itself, when it is a string or a number
  // Members of the object.
  phase,
  category,
  name,
  pid,
  tid,
  start_us,
  duration_us,
  id,
  scoped_id,
  rank,
  world_size,
  group_count,
  multiprocessors,
  compute_major,
  compute_minor,
  memory_bytes,
  args,
  // Members of its "args".
  given_name,
  correlation,
  external_id,
  sequence,
  device,
  stream,
  bytes,
  grid,
  block,
  shapes,
  dtypes,
  strides,
  concrete_inputs,
  call_stack,
  called_from,
  collective,
  group_size,
  group_name,
  group_ranks,
  sync_kind,
  awaited_stream,
  record_correlation,
  changed_bytes,
  address,
  total_allocated,
  total_reserved,
  device_type,
  device_id,
  xla_correlation,
  kernel_details,
  memcpy_details,
  memset_details,
  hlo_op,
  hlo_module,
  step,
  eager,
  gapscope,
  count
};
static_assert(static_cast<size_t>(Field::count) <= 64, "JsonRecord has a bit for each");

/// Each member as text: strings unescaped, numbers as written, lists and objects as compact JSON.
/// One that is missing or null is empty.
class JsonRecord {
 public:
  std::string_view operator[](Field field) const {
    const auto index = static_cast<size_t>(field);
    return (present_ >> index & 1U) != 0 ? values_[index] : std::string_view();
  }
  [[nodiscard]] bool has(Field field) const { return !(*this)[field].empty(); }
  [[nodiscard]] std::optional<int64_t> integer(Field field) const {
    return has(field) ? parse_integer((*this)[field]) : std::nullopt;
  }
  [[nodiscard]] bool is_object() const { return is_object_; }
  /// Whether a time was written as a string.
  [[nodiscard]] bool has_quoted_time() const { return has_quoted_time_; }

 private:
  friend class RecordHandler;

  std::array<std::string_view, static_cast<size_t>(Field::count)> values_;
  uint64_t present_ = 0;  // a bit for each field, which is quicker to clear than the values
  bool is_object_ = false;
  bool has_quoted_time_ = false;
};

class RecordParser {
 public:
  /// Vector instructions read this far past the NUL that ends the text.
  static constexpr size_t kPaddingBytes = 32;

  struct Result {
    size_t offset = 0;  // just past the value, or at the fault
    size_t spoilt_size = 0;
    std::string_view fault;
    bool too_deep = false;
  };

  RecordParser();
  ~RecordParser();

  /// Parses the value at the start of `text`, which a NUL and the padding must follow. Strings are
  /// unescaped in place, so the text is spoilt as far as the parser got.
  Result parse(char* text);
  /// Valid until the next `parse`, and while the text lives.
  [[nodiscard]] const JsonRecord& record() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gapscope::formats
