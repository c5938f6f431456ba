#include "collector/jax/uploads.h"

#include <sys/random.h>

#include <algorithm>
#include <string>
#include <vector>

#include "collector/core/events.h"
#include "collector/core/hashing.h"

namespace gapscope::collector::jax {
namespace {

constexpr int kWithStrides = 0x18;  // PyBUF_STRIDES
constexpr ssize_t kStretches = 64;
constexpr ssize_t kStretchItems = 32;
constexpr size_t kMostEvents = 64;

/// It is never stored, so that no value can be worked out from a trace.
uint64_t secret() {
  static const uint64_t drawn = [] {
    uint64_t random = address_of(&random);
    [[maybe_unused]] const ssize_t filled = getrandom(&random, sizeof(random), GRND_NONBLOCK);
    return random;
  }();
  return drawn;
}

const std::byte* item_at(const Buffer& array, ssize_t index) {
  const std::byte* item = array.data;
  for (int axis = array.rank - 1; axis >= 0 && index > 0; --axis) {
    item += index % array.sizes[axis] * array.strides[axis];
    index /= array.sizes[axis];
  }
  return item;
}

/// Then an item is found without a division for each axis.
bool is_in_row_order(const Buffer& array) {
  ssize_t bytes = array.item_bytes;
  for (int axis = array.rank - 1; axis >= 0; bytes *= array.sizes[axis--]) {
    if (array.strides[axis] != bytes) return false;
  }
  return true;
}

/// Equal for the same data. An address would not do: each new batch may reuse that of the last,
/// and a buffer may be refilled. So stretches from all over the array are hashed.
uint64_t fingerprint(const Buffer& array) {
  uint64_t hash = hash_combine(secret(), static_cast<uint64_t>(array.bytes));
  const ssize_t items = array.item_bytes > 0 ? array.bytes / array.item_bytes : 0;
  const ssize_t step = std::max(kStretchItems, items / kStretches + 1);
  const auto item_bytes = static_cast<size_t>(std::min<ssize_t>(array.item_bytes, 8));
  uint64_t bits_in_any = 0;
  uint64_t bits_in_all = ~uint64_t{0};
  const bool is_dense = is_in_row_order(array);
  for (ssize_t first = 0; first < items; first += step) {
    for (ssize_t index = first; index < std::min(items, first + kStretchItems); ++index) {
      uint64_t item = 0;
      std::memcpy(&item, is_dense ? array.data + index * array.item_bytes : item_at(array, index),
                  item_bytes);
      hash = hash_combine(hash, item);
      bits_in_any |= item;
      bits_in_all &= item;
    }
  }
  // What was seen of a sparse array tells nothing, and its address tells a little.
  if (bits_in_any == bits_in_all && step > kStretchItems) {
    hash = hash_combine(hash_combine(hash, address_of(array.owner)), address_of(array.data));
  }
  return hash;
}

}  // namespace

int64_t record_uploads(std::string_view name, std::span<Object* const> host_arrays,
                       int64_t start_ns, int64_t end_ns) {
  std::vector<std::pair<int64_t, uint64_t>> uploads;
  int64_t total_bytes = 0;
  for (Object* array : host_arrays) {
    Buffer buffer{};
    if (objects.object_get_buffer(array, &buffer, kWithStrides) != 0) {
      discard_error();
      continue;
    }
    if (uploads.size() < kMostEvents) uploads.emplace_back();
    auto& [bytes, source] = uploads.back();
    bytes += buffer.bytes;
    source = hash_combine(source, fingerprint(buffer));
    total_bytes += buffer.bytes;
    objects.buffer_release(&buffer);
  }
  const double ns_per_byte =
      static_cast<double>(end_ns - start_ns) / static_cast<double>(total_bytes + 1);
  int64_t bytes_left = total_bytes;
  for (const auto& [bytes, source] : uploads) {
    bytes_left -= bytes;
    const int64_t until_ns =
        end_ns - static_cast<int64_t>(ns_per_byte * static_cast<double>(bytes_left));
    record_event({.time_ns = start_ns,
                  .end_ns = until_ns,
                  .bytes = bytes,
                  .kind = EventKind::range,
                  .role = Role::conversion},
                 name, "{\"source\":" + std::to_string(source >> 11U) + "}");  // JSON holds 53 bits
    start_ns = until_ns;
  }
  return total_bytes;
}

}  // namespace gapscope::collector::jax
