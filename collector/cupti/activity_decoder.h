#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "collector/core/stream.h"
#include "collector/cupti/library.h"
#include "collector/cupti/window_plan.h"
#include "trace/spool/cuda_records.h"

namespace gapscope::collector::cupti {

/// Turns CUPTI's buffers into spool records. It reads only fields that lie at the same offset in
/// every release from 12.0 to 13.2, and leaves the records' sizes, which differ, to the library.
class ActivityDecoder {
 public:
  ActivityDecoder(const Library& library, bool keeps_noise, Stream& stream)
      : library_(&library), keeps_noise_(keeps_noise), stream_(&stream) {}

  void decode(std::span<uint8_t> buffer, const std::set<size_t>& skipped_offsets = {});
  void decode_record(const CUpti_Activity& record);

  /// The start and the end of a record whose kind has them.
  static std::optional<std::pair<uint64_t, uint64_t>> times_of(const CUpti_Activity& record);

  /// Puts a message into the report; `report_loss` also counts that many records as dropped.
  void report(std::string_view message, uint64_t count);
  void report_loss(std::string_view message, uint64_t count);

  /// Every name that a buffer has pointed to, by its address, as last seen.
  [[nodiscard]] const auto& names_by_address() const { return by_address_; }

  /// Of the work decoded since it was last reset.
  DeviceLoad load;
  /// Whether any work was a collective, or ran on another GPU than the first.
  bool has_met_peers = false;

 private:
  struct Name {
    const char* text = nullptr;  // our own copy
    uint32_t id = 0;
  };
  struct Function {
    uint32_t name = 0;
    bool is_skipped = false;
  };

  void add_call(const CUpti_ActivityAPI& call);
  void add_device(const CUpti_Activity& record);
  void add_overhead(const CUpti_Activity& record);
  void add_sync(const CUpti_Activity& record);
  template <typename Activity>
  void add_work(const Activity& activity, spool::CudaWork work);
  template <typename AnyCopy>
  void add_copy(const AnyCopy& copy);

  Name intern(std::string_view text);
  uint32_t name_at(const char* address);
  Function function_of(const CUpti_ActivityAPI& call);

  const Library* library_;
  bool keeps_noise_;
  Stream* stream_;
  std::map<std::string, uint32_t, std::less<>> ids_;
  std::unordered_map<const char*, Name> by_address_;
  std::unordered_map<uint64_t, Function> functions_;
  uint64_t unknown_records_ = 0;
  std::optional<uint32_t> first_device_;
};

}  // namespace gapscope::collector::cupti
