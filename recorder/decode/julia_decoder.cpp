#include "recorder/decode/julia_decoder.h"

#include <fmt/format.h>

#include "frameworks/frameworks.h"

namespace gapscope::recorder {

bool JuliaDecoder::add(const spool::JuliaCodeRecord& record, RecordBytes rest) {
  if (record.offset_bytes == 0) object_.clear();
  if (record.offset_bytes != object_.size()) return true;  // an earlier piece was dropped
  object_ += rest.take_padded(record.piece_bytes);
  if (object_.size() == record.object_bytes) code_->add_generated_code(std::exchange(object_, {}));
  return true;
}

StackId JuliaDecoder::call_site(RecordBytes callers) {
  // Tells apart the products on one line, as in `a * b * c`.
  const auto path = static_cast<int32_t>(std::hash<std::string_view>()(callers.rest()) >> 33U);
  while (const auto address = callers.take<uint64_t>()) {
    for (const FrameId id : frames_->of_julia(code_->locate(*address - 1))) {
      Frame frame = trace_->frames[id];
      frame.instruction = path;
      if (frame.owner == Owner::user) return trace_->push_frame({}, trace_->frames.intern(frame));
    }
  }
  return {};
}

bool JuliaDecoder::add(TrackId thread, const spool::JuliaProductRecord& record, RecordBytes rest) {
  if (record.end_ns < record.time_ns || record.end_ns >= kTimeLimitNs) return false;
  StringPool& strings = trace_->strings;
  const std::string_view dtype = record.element_bytes == 4 ? "float32" : "float64";
  const Detail detail{
      .shapes = strings.intern(
          fmt::format("[[{0},{1}],[{1},{2}]]", record.rows, record.inner, record.columns)),
      .dtypes = strings.intern(fmt::format(R"(["{0}","{0}"])", dtype)),
      .output_shapes = strings.intern(fmt::format("[[{},{}]]", record.rows, record.columns)),
      .output_dtypes = strings.intern(fmt::format(R"(["{}"])", dtype))};
  trace_->events.push_back(
      {.start_ns = record.time_ns,
       .duration_ns = record.end_ns - record.time_ns,
       .label = frameworks::label_in(*trace_, EventKind::op, "matmul"),
       .track = thread,
       .stack = call_site(RecordBytes(rest.take_padded(record.callers * sizeof(uint64_t)))),
       .detail = trace_->details.intern(detail)});
  return true;
}

}  // namespace gapscope::recorder
