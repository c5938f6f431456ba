// Typed identifiers and the tables they index. Zero always means "none".
#pragma once

#include <tsl/robin_map.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gapscope::inline trace {

enum class StringId : uint32_t {};
enum class LabelId : uint32_t {};
enum class FrameId : uint32_t {};
enum class StackId : uint32_t {};
enum class DetailId : uint32_t {};
enum class ProcessId : uint32_t {};
enum class TrackId : uint32_t {};

template <typename Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

template <typename Id>
constexpr bool is_set(Id id) {
  return id != Id{};
}

/// Rows addressed by `Id`, from 1. Row 0 is a default value, so "none" can be looked up.
template <typename Id, typename Row>
class Table {
 public:
  Id add(Row row) {
    rows_.push_back(std::move(row));
    return static_cast<Id>(rows_.size() - 1);
  }
  const Row& operator[](Id id) const { return rows_[index_of(id)]; }
  Row& operator[](Id id) { return rows_[index_of(id)]; }

  /// One more than the largest id: the size of a vector indexed by these ids.
  [[nodiscard]] size_t id_limit() const { return rows_.size(); }

  [[nodiscard]] std::vector<Id> ids() const {
    std::vector<Id> all;
    for (size_t i = 1; i < rows_.size(); ++i) all.push_back(static_cast<Id>(i));
    return all;
  }

 private:
  std::vector<Row> rows_ = std::vector<Row>(1);
};

/// Hashes a struct that has no padding by its bytes.
struct BytesHash {
  template <typename Key>
  size_t operator()(const Key& key) const {
    static_assert(std::has_unique_object_representations_v<Key> && sizeof(Key) % 4 == 0);
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof(Key); at += 4) {
      uint32_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&key) + at, 4);
      hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
      hash ^= hash >> 32U;
    }
    return hash;
  }
};

template <typename Key, typename Value>
using FlatMap = tsl::robin_map<Key, Value, BytesHash>;

/// A table in which equal rows share one id. The default row has id 0.
template <typename Id, typename Row>
class InternTable {
 public:
  InternTable() { ids_.emplace(Row{}, Id{}); }

  Id intern(const Row& row) {
    const auto found = ids_.find(row);
    return found != ids_.end() ? found->second : append(row);
  }
  /// Takes the next id even for a known row, as reading a stored table requires.
  Id append(const Row& row) {
    const Id id = rows_.add(row);
    ids_.emplace(row, id);
    return id;
  }
  const Row& operator[](Id id) const { return rows_[id]; }
  [[nodiscard]] size_t id_limit() const { return rows_.id_limit(); }

 private:
  Table<Id, Row> rows_;
  FlatMap<Row, Id> ids_;
};

}  // namespace gapscope::inline trace
