#include "formats/chrome/chrome_json.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/chrome/chrome_events.h"
#include "formats/chrome/exported.h"
#include "formats/json/json_cursor.h"
#include "trace/model/hardware.h"
#include "trace/model/process_groups.h"

namespace gapscope::formats {
namespace {

/// Walks the outer object or list. Keys other than those named here are never kept: they can hold
/// logs and the environment.
class ChromeFile {
 public:
  explicit ChromeFile(InputFile& file)
      : file_(file), cursor_(file, builder_.trace.capture), events_(builder_, cursor_) {}

  Trace read() {
    try {
      cursor_.peek() == '[' ? read_events() : read_members();
      if (!cursor_.at_end()) cursor_.fail("more text follows the end of the trace");
      if (!has_event_list_) {
        throw InputError(fmt::format(
            R"({} is JSON but not a trace: it has no "traceEvents"; give the file that a profiler exported)",
            file_.name()));
      }
    } catch (const JsonCursor::CutShort&) {
      builder_.mark_cut_short();
    }
    if (exported_) return std::move(builder_.trace);
    events_.finish();
    for (const ProcessId id : builder_.trace.processes.ids()) {
      Process& process = builder_.trace.processes[id];
      if (process.host.empty()) process.host = host_;
      if (process.rank == kUnknown && builder_.trace.processes.id_limit() == 2)
        process.rank = rank_;
    }
    return std::move(builder_.trace);
  }

 private:
  /// Calls `read_item` for each item up to `closer`. A comma after the last one is allowed.
  template <typename Read>
  void read_items(char closer, const Read& read_item) {
    while (!cursor_.take(closer)) {
      read_item();
      if (!cursor_.take(',') && cursor_.peek() != closer) {
        cursor_.fail(fmt::format("the JSON is invalid (a comma or '{}' is missing)", closer));
      }
    }
  }

  void read_members() {
    cursor_.take('{');
    read_items('}', [&] {
      if (cursor_.peek() != '"') cursor_.fail("the JSON is invalid (a key in quotes is missing)");
      const std::string key(cursor_.value()[Field::value]);
      if (!cursor_.take(':')) cursor_.fail("the JSON is invalid (a colon is missing)");
      read_member(key);
    });
  }

  void read_member(std::string_view key) {
    if (key == "traceEvents") return read_events();
    if (cursor_.take('[')) {
      return read_items(']', [&] {
        const JsonRecord& item = cursor_.value();
        if (key == "deviceProperties") read_device(item);
      });
    }
    const JsonRecord& value = cursor_.value();
    if (key == "distributedInfo") {
      rank_ = std::max(value.integer(Field::rank).value_or(kUnknown), kUnknown);
      keep_number(kWorldSizeKey, value.integer(Field::world_size));
      keep_number(kGroupCountKey, value.integer(Field::group_count));
    } else if (key == "host_name") {
      host_ = builder_.text(value[Field::value]);
    } else if (key == "baseTimeNanoseconds") {
      keep_number("base_time_ns", value.integer(Field::value));
    }
  }

  void read_device(const JsonRecord& device) {
    const auto id = device.integer(Field::id);
    if (!id) return;
    if (device.has(Field::name))
      builder_.trace.device_names[*id] = builder_.text(device[Field::name]);
    const auto number = [&](Field field) { return device.integer(field).value_or(0); };
    store_gpu_properties(
        *id,
        {number(Field::multiprocessors),
         compute_capability(number(Field::compute_major), number(Field::compute_minor)),
         number(Field::memory_bytes)},
        builder_.trace);
  }

  void keep_number(const std::string& key, std::optional<int64_t> number) {
    if (number) builder_.trace.metadata[key] = std::to_string(*number);
  }

  void read_events() {
    if (!cursor_.take('[')) cursor_.fail(R"("traceEvents" is not a list)");
    bool is_first = !std::exchange(has_event_list_, true);
    read_items(']', [&] {
      const JsonRecord& record = cursor_.value();
      if (!record.is_object()) cursor_.fail("this item of the event list is not an object");
      if (is_first && ExportedEvents::begins_with(record)) exported_.emplace(builder_, cursor_);
      is_first = false;
      exported_ ? exported_->add(record) : events_.add(record);
    });
  }

  InputFile& file_;
  TraceBuilder builder_;
  JsonCursor cursor_;
  ChromeEvents events_;
  std::optional<ExportedEvents> exported_;
  bool has_event_list_ = false;
  int64_t rank_ = kUnknown;
  std::string host_;
};

}  // namespace

Trace import_chrome_json(InputFile& file) { return ChromeFile(file).read(); }

}  // namespace gapscope::formats
