#include "recorder/frames/python_frames.h"

#include "base/text.h"
#include "recorder/frames/line_table.h"

namespace gapscope::recorder {

bool PythonFrames::define(const spool::CodeRecord& record, RecordBytes texts) {
  if (code_.contains(record.key) || index_of(record.owner) >= kValueCount<Owner>) return false;
  Code& code = code_[record.key];
  code.record = record;
  code.file = texts.take_padded(record.file_bytes);
  code.function = trace_->strings.intern(valid_utf8(texts.take_padded(record.function_bytes)));
  code.line_table = texts.take_padded(record.line_table_bytes);
  return true;
}

FrameId PythonFrames::frame_at(spool::CodePosition position) {
  const std::array key = {position.code_key, static_cast<uint64_t>(position.bytecode_offset)};
  if (const auto known = frames_.find(key); known != frames_.end()) return known->second;
  const auto defined = code_.find(position.code_key);
  if (defined == code_.end()) return {};
  const Code& code = defined->second;
  if (code.file == "<shim>") return {};  // Python 3.12 puts one under each call from C
  Frame frame{trace_->strings.intern(valid_utf8(code.file)), code.function,
              line_at(code.record.python_minor, code.line_table, code.record.first_line,
                      position.bytecode_offset),
              code.record.owner};
  if (frame.owner == Owner::user) {
    frame.source = trace_->strings.intern(sources_->line(code.file, frame.line));
  }
  return frames_[key] = trace_->frames.intern(frame);
}

StackId PythonFrames::call_site_at(spool::CodePosition position) {
  const std::array key = {position.code_key, static_cast<uint64_t>(position.bytecode_offset)};
  if (const auto known = call_sites_.find(key); known != call_sites_.end()) return known->second;
  const FrameId line = frame_at(position);
  if (!is_set(line)) return {};
  Frame frame = trace_->frames[line];
  frame.instruction = static_cast<int32_t>(position.bytecode_offset);
  return call_sites_[key] = trace_->push_frame({}, trace_->frames.intern(frame));
}

StackId PythonFrames::users_line(std::string_view file, std::string_view function, int32_t line) {
  StringPool& strings = trace_->strings;
  const Frame frame{strings.intern(valid_utf8(file)), strings.intern(valid_utf8(function)), line,
                    Owner::user, strings.intern(sources_->line(file, line))};
  return trace_->push_frame({}, trace_->frames.intern(frame));
}

}  // namespace gapscope::recorder
