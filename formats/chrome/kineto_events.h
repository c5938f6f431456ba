#pragma once

#include <string>
#include <string_view>

#include "formats/chrome/chrome_lanes.h"
#include "formats/events/builder.h"
#include "formats/json/json_record.h"

namespace gapscope::formats {

/// Translates the events of PyTorch's profilers, of every generation.
class KinetoEvents {
 public:
  enum class Category {
    foreign,  // not PyTorch's
    ignored,
    op,
    annotation,
    python,
    api,
    kernel,
    copy,
    memset,
    sync,
    overhead,
    legacy_kernel
  };

  KinetoEvents(TraceBuilder& builder, ChromeLanes& lanes) : builder_(builder), lanes_(lanes) {}

  static Category category_of(const JsonRecord& record);

  /// All of the event but its times. The label is unset when the record makes no event.
  Event describe(Category category, const JsonRecord& record);

 private:
  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  /// Arguments repeat in every step, so each spelling is translated once.
  template <typename Value>
  using Cache = tsl::robin_map<std::string, Value, TextHash, std::equal_to<>>;

  Event operator_event(EventKind kind, const JsonRecord& record);
  Event device_event(EventKind kind, const JsonRecord& record);
  DetailId detail(EventKind kind, const JsonRecord& record);
  TrackId thread(const JsonRecord& record);
  TrackId stream(const JsonRecord& record, int64_t number);
  void add_sync(const JsonRecord& record);

  TraceBuilder& builder_;
  ChromeLanes& lanes_;
  Cache<DetailId> details_;
  Cache<StackId> call_stacks_;
  std::string key_;
};

}  // namespace gapscope::formats
