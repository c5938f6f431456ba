#pragma once

#include <cstdint>

namespace gapscope::collector {

inline uint64_t hash_combine(uint64_t hash, uint64_t part) {
  hash = (hash ^ part) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 29U);
}

}  // namespace gapscope::collector
