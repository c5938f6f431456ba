// What XLA hands the collector, in small.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "formats/xplane/xplane_fields.h"

namespace gapscope::test {

/// A protocol buffer, field by field.
struct Message {
  std::string bytes;

  template <typename Value>
  Message with(uint32_t field, const Value& value) && {
    protozero::pbf_writer writer(bytes);
    if constexpr (std::is_same_v<Value, Message>) {
      writer.add_bytes(field, value.bytes);
    } else if constexpr (std::is_integral_v<Value>) {
      writer.add_int64(field, value);
    } else {
      writer.add_string(field, std::string(value));
    }
    return std::move(*this);
  }
};

/// A fusion over 8 floats and a library's product, made from `line` of a file of the user's.
inline std::string hlo_module(std::string_view name, int64_t id, int64_t line) {
  const auto instruction = [](const char* its_name, const char* opcode, int its_id) {
    return Message()
        .with(1, its_name)
        .with(2, opcode)
        .with(3, Message().with(2, 11).with(3, 8))
        .with(7, Message().with(15, 2))
        .with(35, its_id);
  };
  const Message frames = Message()
                             .with(1, "/home/train.py")
                             .with(1, "/v/site-packages/flax/linear.py")
                             .with(3, Message().with(1, 1).with(3, line))
                             .with(3, Message().with(1, 2).with(3, 99))
                             .with(4, Message().with(1, 1))
                             .with(4, Message().with(1, 2).with(2, 1));
  const Message entry =
      Message()
          .with(5, 1)
          .with(2, instruction("x", "parameter", 1))
          .with(2, instruction("loop_fusion.1", "fusion", 2).with(36, 1))
          .with(2, instruction("gemm.2", "custom-call", 3).with(36, 1).with(36, 2));
  return Message().with(1, name).with(3, entry).with(5, id).with(6, 1).with(17, frames).bytes;
}

/// Three runs of that module's fusion, as program 1 named jit_f, a microsecond apart.
inline std::string sample_xspace() {
  using namespace formats::xplane;
  Message plane;
  int64_t id = 0;
  for (const char* name : {"hlo_op", "hlo_module", "program_id", "_p"}) {
    plane = std::move(plane).with(
        kPlaneStatMetadata,
        Message().with(kMapKey, ++id).with(kMapValue, Message().with(kMetadataName, name)));
  }
  const auto stat = [](int name, StatField field, const auto& value) {
    return Message().with(kStatMetadata, name).with(field, value);
  };
  Message line = Message().with(kLineStartNs, 1100);
  for (int run = 0; run < 3; ++run) {
    line =
        std::move(line).with(kLineEvent, Message()
                                             .with(kEventOffsetPs, run * 1'000'000)
                                             .with(kEventDurationPs, 700'000)
                                             .with(kEventStat, stat(1, kStatText, "loop_fusion.1"))
                                             .with(kEventStat, stat(2, kStatText, "jit_f"))
                                             .with(kEventStat, stat(3, kStatSigned, 1))
                                             .with(kEventStat, stat(4, kStatSigned, run + 1)));
  }
  return Message().with(kSpacePlane, std::move(plane).with(kPlaneLine, line)).bytes;
}

}  // namespace gapscope::test
