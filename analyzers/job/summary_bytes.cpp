#include "analyzers/job/summary_bytes.h"

#include <zlib.h>

#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gapscope::analyzers {
namespace {

constexpr const char* kDamaged = "a summary was damaged on its way; try again";

/// Sent as it lies in memory, since both ends are the same release.
template <typename Value>
concept Plain = std::is_arithmetic_v<Value> || std::is_enum_v<Value> || kIsA<Value, TimeBy>;

/// Values follow one another with no keys, and each list follows its length.
template <typename Value>
void put(const Value& value, std::string& out) {
  if constexpr (Plain<Value>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Described<Value>) {
    for_each_field<Value>([&](const char*, auto member, auto...) { put(value.*member, out); });
  } else if constexpr (kIsA<Value, std::pair>) {
    put(value.first, out);
    put(value.second, out);
  } else if constexpr (kIsA<Value, std::optional>) {
    put(value.has_value(), out);
    if (value) put(*value, out);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    put(value.size(), out);
    out += value;
  } else {
    put(value.size(), out);
    for (const auto& element : value) put(element, out);
  }
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  /// `value` has its default.
  template <typename Value>
  void get(Value& value) {
    if constexpr (Plain<Value>) {
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (Described<Value>) {
      for_each_field<Value>([&](const char*, auto member, auto...) { this->get(value.*member); });
    } else if constexpr (kIsA<Value, std::pair>) {
      get(value.first);
      get(value.second);
    } else if constexpr (kIsA<Value, std::optional>) {
      if (next<bool>()) get(value.emplace());
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = take(length());
    } else if constexpr (kIsA<Value, std::map>) {
      for (size_t left = length(); left > 0; --left) get(value[next<typename Value::key_type>()]);
    } else {
      value.resize(length());
      for (auto& element : value) get(element);
    }
  }

  template <typename Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

 private:
  /// Every element takes a byte at least.
  size_t length() {
    const auto count = next<size_t>();
    if (count > rest_.size()) throw InputError(kDamaged);
    return count;
  }

  std::string_view take(size_t count) {
    if (count > rest_.size()) throw InputError(kDamaged);
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
};

constexpr std::string_view kHeading = "gapscope " GAPSCOPE_VERSION " summary\n";

std::string checksum_line(std::string_view body) {
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size())) +
         "\n";
}

}  // namespace

std::string to_bytes(const Report& summary) {
  std::string body;
  put(summary, body);
  return std::string(kHeading) + checksum_line(body) + body;
}

Report summary_from_bytes(std::string_view bytes) {
  if (!bytes.starts_with(kHeading)) {
    throw InputError("a summary is not from gapscope " GAPSCOPE_VERSION
                     "; install the same release on every worker");
  }
  bytes.remove_prefix(kHeading.size());
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(checksum_line(body))) throw InputError(kDamaged);
  return ByteReader(body).next<Report>();
}

}  // namespace gapscope::analyzers
