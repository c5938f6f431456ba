#include "formats/json/json_record.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/json_text.h"
#include "formats/input/limits.h"

namespace gapscope::formats {
namespace {

/// Finds a key with one comparison: this runs for every member of every event.
class KeyTable {
 public:
  struct Entry {
    std::string_view key;
    Field field = Field::none;
  };

  constexpr KeyTable(std::initializer_list<Entry> entries) {
    for (const Entry& entry : entries) {
      size_t slot = slot_of(entry.key);
      while (slots_[slot].field != Field::none) slot = (slot + 1) % kSlots;
      slots_[slot] = entry;
    }
  }

  [[nodiscard]] Field find(std::string_view key) const {
    if (key.empty()) return Field::none;
    size_t slot = slot_of(key);
    while (slots_[slot].field != Field::none && slots_[slot].key != key) slot = (slot + 1) % kSlots;
    return slots_[slot].field;
  }

 private:
  static constexpr size_t kSlots = 256;
  static constexpr size_t slot_of(std::string_view key) {
    return (key.size() * 37 + static_cast<size_t>(key.front() * 11 + key.back())) % kSlots;
  }

  std::array<Entry, kSlots> slots_{};
};

constexpr KeyTable kMembers = {{"ph", Field::phase},
                               {"cat", Field::category},
                               {"name", Field::name},
                               {"pid", Field::pid},
                               {"tid", Field::tid},
                               {"ts", Field::start_us},
                               {"dur", Field::duration_us},
                               {"id", Field::id},
                               {"id2", Field::scoped_id},
                               {"rank", Field::rank},
                               {"args", Field::args},
                               {"world_size", Field::world_size},
                               {"pg_count", Field::group_count},
                               {"numSms", Field::multiprocessors},
                               {"computeMajor", Field::compute_major},
                               {"computeMinor", Field::compute_minor},
                               {"totalGlobalMem", Field::memory_bytes}};

constexpr KeyTable kArguments = {{"name", Field::given_name},
                                 {"correlation", Field::correlation},
                                 {"External id", Field::external_id},
                                 {"external id", Field::external_id},
                                 {"Sequence number", Field::sequence},
                                 {"device", Field::device},
                                 {"stream", Field::stream},
                                 {"bytes", Field::bytes},
                                 {"grid", Field::grid},
                                 {"block", Field::block},
                                 {"Input Dims", Field::shapes},
                                 {"Input dims", Field::shapes},
                                 {"Input type", Field::dtypes},
                                 {"Input Strides", Field::strides},
                                 {"Concrete Inputs", Field::concrete_inputs},
                                 {"Call stack", Field::call_stack},
                                 {"CallFrom", Field::called_from},
                                 {"Collective name", Field::collective},
                                 {"Group size", Field::group_size},
                                 {"Process Group Name", Field::group_name},
                                 {"Process Group Ranks", Field::group_ranks},
                                 {"cuda_sync_kind", Field::sync_kind},
                                 {"wait_on_stream", Field::awaited_stream},
                                 {"wait_on_cuda_event_record_corr_id", Field::record_correlation},
                                 {"Bytes", Field::changed_bytes},
                                 {"Addr", Field::address},
                                 {"Total Allocated", Field::total_allocated},
                                 {"Total Reserved", Field::total_reserved},
                                 {"Device Type", Field::device_type},
                                 {"Device Id", Field::device_id},
                                 {"correlation_id", Field::xla_correlation},
                                 {"kernel_details", Field::kernel_details},
                                 {"memcpy_details", Field::memcpy_details},
                                 {"memset_details", Field::memset_details},
                                 {"hlo_op", Field::hlo_op},
                                 {"hlo_module", Field::hlo_module},
                                 {"step_num", Field::step},
                                 {"step_name", Field::step},
                                 {"is_eager", Field::eager},
                                 {"gapscope", Field::gapscope}};

}  // namespace

/// RapidJSON's SAX interface, which fixes the spelling of the public methods.
class RecordHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, RecordHandler> {
 public:
  void start() {
    record_.present_ = 0;
    record_.is_object_ = record_.has_quoted_time_ = false;
    kept_.clear();
    used_ = 0;
    depth_ = 0;
    kept_depth_ = 0;
    in_args_ = false;
    field_ = Field::value;
  }
  void finish() {
    for (const Kept& kept : kept_) set(kept.field, {text_.data() + kept.offset, kept.size});
  }
  [[nodiscard]] const JsonRecord& record() const { return record_; }

  bool Null() { return kept_depth_ == 0 || scalar("null"); }
  bool Bool(bool value) { return scalar(value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) { return scalar({text, size}); }

  bool String(const char* text, size_t size, bool /*copy*/) {
    if (kept_depth_ != 0) return scalar(quoted({text, size}));
    if (field_ == Field::start_us || field_ == Field::duration_us) record_.has_quoted_time_ = true;
    return scalar({text, size});
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    if (kept_depth_ != 0) {
      scalar(quoted({text, size}));
      append(":");
    } else if (depth_ == 1) {
      field_ = kMembers.find({text, size});
    } else if (depth_ == 2 && in_args_) {
      field_ = kArguments.find({text, size});
    }
    return true;
  }

  bool StartObject() {
    if (depth_ == 0) record_.is_object_ = true;
    if (depth_ == 1) in_args_ = field_ == Field::args;
    return open("{");
  }
  bool StartArray() {
    if (depth_ == 1) in_args_ = false;
    return open("[");
  }
  bool EndObject(size_t /*members*/) { return close("}"); }
  bool EndArray(size_t /*elements*/) { return close("]"); }

 private:
  /// A list or object, written again into `text_`, which may still move.
  struct Kept {
    Field field;
    uint32_t offset;
    uint32_t size;
  };

  void set(Field field, std::string_view text) {
    record_.values_[static_cast<size_t>(field)] = text;
    record_.present_ |= uint64_t{1} << static_cast<size_t>(field);
  }

  void append(std::string_view piece) {
    if (used_ + piece.size() > text_.size()) text_.resize(2 * (used_ + piece.size()));
    std::memcpy(text_.data() + used_, piece.data(), piece.size());
    used_ += static_cast<uint32_t>(piece.size());
  }

  void append_element(std::string_view piece) {
    const char last = text_[used_ - 1];
    if (last != '[' && last != '{' && last != ':') append(",");
    append(piece);
  }

  std::string_view quoted(std::string_view text) {
    quoted_.clear();
    append_quoted(quoted_, text);
    return quoted_;
  }

  bool scalar(std::string_view text) {
    if (kept_depth_ != 0) {
      append_element(text);
    } else if (field_ != Field::none) {
      set(field_, text);
    }
    return true;
  }

  bool open(std::string_view bracket) {
    ++depth_;
    if (kept_depth_ != 0) {
      append_element(bracket);
    } else if (field_ == Field::value || field_ == Field::args) {
      field_ = Field::none;
    } else if (field_ != Field::none) {
      kept_depth_ = depth_;
      kept_.push_back({field_, used_, 0});
      append(bracket);
    }
    return depth_ <= kNestingLimit;
  }

  bool close(std::string_view bracket) {
    if (kept_depth_ != 0) append(bracket);
    if (kept_depth_ == depth_) {
      kept_.back().size = used_ - kept_.back().offset;
      kept_depth_ = 0;
    }
    --depth_;
    return true;
  }

  JsonRecord record_;
  std::vector<char> text_ = std::vector<char>(4096);
  uint32_t used_ = 0;
  std::vector<Kept> kept_;
  std::string quoted_;
  size_t depth_ = 0;
  size_t kept_depth_ = 0;  // where the list or object being kept began; 0 outside one
  bool in_args_ = false;
  Field field_ = Field::none;  // what the next value is
};

struct RecordParser::State {
  rapidjson::Reader reader;
  RecordHandler handler;
};

RecordParser::RecordParser() : state_(std::make_unique<State>()) {}
RecordParser::~RecordParser() = default;

RecordParser::Result RecordParser::parse(char* text) {
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
                              rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseTrailingCommasFlag;
  rapidjson::InsituStringStream stream(text);
  state_->handler.start();
  const rapidjson::ParseResult result = state_->reader.Parse<kFlags>(stream, state_->handler);
  state_->handler.finish();
  if (!result.IsError()) return {stream.Tell(), stream.Tell(), {}, false};
  std::string_view fault = rapidjson::GetParseError_En(result.Code());
  if (fault.ends_with('.')) fault.remove_suffix(1);
  return {result.Offset(), stream.Tell(), fault,
          result.Code() == rapidjson::kParseErrorTermination};
}

const JsonRecord& RecordParser::record() const { return state_->handler.record(); }

}  // namespace gapscope::formats
