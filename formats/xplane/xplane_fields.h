// The field numbers of xplane.proto, in which the profilers of JAX and TensorFlow write.
#pragma once

#include <unordered_map>

#include "formats/input/proto_fields.h"

namespace gapscope::formats::xplane {

enum SpaceField : uint32_t { kSpacePlane = 1, kSpaceError = 2, kSpaceWarning = 3, kSpaceHost = 4 };
enum PlaneField : uint32_t {
  kPlaneId = 1,
  kPlaneName = 2,
  kPlaneLine = 3,
  kPlaneEventMetadata = 4,
  kPlaneStatMetadata = 5,
  kPlaneStat = 6
};
enum MetadataField : uint32_t { kMapKey = 1, kMapValue = 2, kMetadataName = 2, kMetadataStat = 5 };
enum LineField : uint32_t { kLineId = 1, kLineName = 2, kLineStartNs = 3, kLineEvent = 4 };
enum EventField : uint32_t {
  kEventMetadata = 1,
  kEventOffsetPs = 2,
  kEventDurationPs = 3,
  kEventStat = 4,
  kEventOccurrences = 5
};
enum StatField : uint32_t {
  kStatMetadata = 1,
  kStatUnsigned = 3,
  kStatSigned = 4,
  kStatText = 5,
  kStatReference = 7
};

struct XStat {
  std::string_view name;
  std::string_view text;
  int64_t number = 0;
};

/// `names` are the plane's, by the id of their stat metadata.
inline XStat read_stat(std::string_view message,
                       std::unordered_map<int64_t, std::string_view>& names) {
  XStat stat;
  for_fields(message, [&](const ProtoValue& value) {
    if (value.field == kStatMetadata) stat.name = names[value.number];
    if (value.field == kStatUnsigned || value.field == kStatSigned) stat.number = value.number;
    if (value.field == kStatText) stat.text = value.bytes;
    if (value.field == kStatReference) stat.text = names[value.number];
  });
  return stat;
}

}  // namespace gapscope::formats::xplane
