#include "collector/core/events.h"

#include "collector/core/language.h"
#include "collector/core/threads.h"
#include "trace/spool/host.h"

namespace gapscope::collector {
namespace {

spool::CodePosition user_position(Thread& thread) {
  const auto find = current_language.load(std::memory_order_relaxed)->user_position;
  return find != nullptr ? find(thread) : spool::CodePosition{};
}

}  // namespace

void begin_event(EventKind kind, std::string_view name, uint64_t token) {
  Thread* thread = this_thread();
  if (thread == nullptr) return;
  name = name.substr(0, kMaxNameBytes);
  const spool::CodePosition position = user_position(*thread);
  thread->cost.add_event();
  thread->events.append(spool::BeginRecord{.time_ns = spool::now_ns(),
                                           .token = token,
                                           .user_position = position,
                                           .kind = kind,
                                           .name_bytes = static_cast<uint32_t>(name.size())},
                        name);
}

void end_event(uint64_t token) {
  if (Thread* thread = this_thread()) {
    thread->events.append(spool::EndRecord{.time_ns = spool::now_ns(), .token = token});
  }
}

void record_event(spool::EventRecord record, std::string_view name, std::string_view attributes,
                  std::string_view file, std::string_view function) {
  constexpr size_t kMaxAttributeBytes = size_t{32} << 10U;
  Thread* thread = this_thread();
  if (thread == nullptr) return;
  for (std::string_view* text : {&name, &file, &function}) *text = text->substr(0, kMaxNameBytes);
  if (attributes.size() > kMaxAttributeBytes) attributes = {};  // cut short, they would be no JSON
  record.user_position = user_position(*thread);
  record.name_bytes = static_cast<uint32_t>(name.size());
  record.attribute_bytes = static_cast<uint32_t>(attributes.size());
  record.file_bytes = static_cast<uint32_t>(file.size());
  record.function_bytes = static_cast<uint32_t>(function.size());
  thread->events.append(record, name, attributes, file, function);
}

}  // namespace gapscope::collector
