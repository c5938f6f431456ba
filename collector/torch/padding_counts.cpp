#include "collector/torch/padding_counts.h"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <string_view>

#include "collector/core/safe_read.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"

namespace gapscope::collector::torch {
namespace {

using python::api;
using python::Object;

constexpr long kMostElements = 1L << 19U;

/// Strides are in elements.
struct Matrix {
  long rows = 0;
  long length = 0;
  long row_stride = 0;
  long stride = 0;
};

struct PaddingCounts {
  long at_ends = 0;
  long leading = 0;
  long scattered = 0;
  long empty_rows = 0;
  long longest = 0;
  /// Rows that are one longer than the row before, as all are in a causal mask.
  long stairs = 0;
};

template <typename IsPadding>
PaddingCounts count_padding(const Matrix& matrix, const IsPadding& is_padding) {
  PaddingCounts counts;
  long previous = -2;
  for (long row = 0; row < matrix.rows; ++row) {
    const auto at = [&](long i) { return is_padding(row * matrix.row_stride + i * matrix.stride); };
    long start = 0;
    long end = matrix.length;
    while (start < end && at(start)) ++start;
    while (start < end && at(end - 1)) --end;
    for (long i = start; i < end; ++i) counts.scattered += at(i) ? 1 : 0;
    counts.at_ends += matrix.length - (end - start);
    counts.leading += start;
    counts.empty_rows += start == end ? 1 : 0;
    counts.longest = std::max(counts.longest, end - start);
    counts.stairs += end - start == previous + 1 ? 1 : 0;
    previous = end - start;
  }
  return counts;
}

/// `Bits` is the signed integer as wide as an element, which has the sign of a float too.
template <typename Bits>
std::optional<PaddingCounts> count_as(uintptr_t address, const Matrix& matrix, bool is_float,
                                      std::string_view rule, long index) {
  const auto extent = static_cast<size_t>((matrix.rows - 1) * matrix.row_stride +
                                          (matrix.length - 1) * matrix.stride + 1);
  if (extent > kMostElements) return {};
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would throw, and fill what is overwritten
  const std::unique_ptr<Bits[]> copy(new (std::nothrow) Bits[extent]);
  Bits* values = copy.get();
  const size_t bytes = extent * sizeof(Bits);
  if (values == nullptr || safe_copy(address, values, bytes) != bytes) return {};
  if (is_float) std::replace(values, values + extent, std::numeric_limits<Bits>::min(), Bits{0});
  if (rule == "index") return count_padding(matrix, [&](long at) { return values[at] == index; });
  if (rule == "unlike first") {
    return count_padding(matrix, [&](long at) { return (values[at] == 0) != (values[0] == 0); });
  }
  if (rule == "marked") {
    return count_padding(matrix,
                         [&](long at) { return is_float ? values[at] < 0 : values[at] != 0; });
  }
  // In a mask that is added to the scores, it is the zeros that are real.
  if (std::any_of(values, values + extent, [](Bits value) { return value < 0; })) return {};
  return count_padding(matrix, [&](long at) { return values[at] == 0; });
}

Object* count_in_memory(Object* /*self*/, Object* arguments) {
  unsigned long address = 0;
  Matrix matrix;
  int width = 0;
  int is_float = 0;
  const char* rule = nullptr;
  long index = 0;
  if (api()->arg_parse_tuple(arguments, "k(ll)(ll)ipsl", &address, &matrix.rows, &matrix.length,
                             &matrix.row_stride, &matrix.stride, &width, &is_float, &rule,
                             &index) == 0)
    return nullptr;
  const auto [least, most] =
      std::minmax({matrix.rows - 1, matrix.length - 1, matrix.row_stride, matrix.stride});
  if (least < 0 || most > kMostElements || matrix.rows * matrix.length > kMostElements)
    return python::new_none();
  const auto count = width == 1   ? count_as<int8_t>
                     : width == 2 ? count_as<int16_t>
                     : width == 4 ? count_as<int32_t>
                                  : count_as<int64_t>;
  const std::optional<PaddingCounts> counts = count(address, matrix, is_float != 0, rule, index);
  return counts ? python::objects.py_build_value("(llllll)", counts->at_ends, counts->leading,
                                                 counts->scattered, counts->empty_rows,
                                                 counts->longest, counts->stairs)
                : python::new_none();
}

}  // namespace

void add_padding_counts_module() {
  static std::array functions = {python::MethodDef{"count", count_in_memory}, python::MethodDef{}};
  if (python::find_object_api())
    python::add_native_module("_gapscope_padding_counts", functions.data());
}

}  // namespace gapscope::collector::torch
