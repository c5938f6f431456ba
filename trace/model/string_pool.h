#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "trace/model/ids.h"

namespace gapscope::inline trace {

/// Stores each distinct string once. The empty string has id 0. Views stay valid while the pool
/// lives, moves included.
class StringPool {
 public:
  StringPool() { intern(""); }
  StringPool(const StringPool&) = delete;
  StringPool& operator=(const StringPool&) = delete;
  StringPool(StringPool&&) = default;
  StringPool& operator=(StringPool&&) = default;
  ~StringPool() = default;

  StringId intern(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const auto id = static_cast<StringId>(texts_.size());
    ids_.emplace(texts_.emplace_back(text), id);
    return id;
  }
  std::string_view operator[](StringId id) const { return texts_[index_of(id)]; }
  [[nodiscard]] size_t id_limit() const { return texts_.size(); }

 private:
  std::deque<std::string> texts_;
  tsl::robin_map<std::string_view, StringId> ids_;
};

}  // namespace gapscope::inline trace
