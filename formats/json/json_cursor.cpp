#include "formats/json/json_cursor.h"

#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "formats/input/limits.h"
#include "formats/json/json_repair.h"

namespace gapscope::formats {
namespace {

constexpr size_t kReadBytes = size_t{256} * 1024;
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

uint64_t count_lines(std::string_view text) {
  uint64_t count = 0;
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace

bool looks_like_json(std::string_view head) {
  std::string visible;
  if (head.starts_with(kUtf8Mark)) head.remove_prefix(kUtf8Mark.size());
  const bool is_utf16 = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  for (const char c : head.substr(is_utf16 ? 2 : 0)) {
    if (!is_blank(c) && !(is_utf16 && c == '\0')) visible += c;
  }
  return visible.empty() || visible.front() == '{' || visible.front() == '[';
}

JsonCursor::JsonCursor(InputFile& file, Capture& capture) : file_(file), capture_(capture) {
  if (file.head().starts_with("\xff\xfe")) encoding_ = Encoding::utf16_little;
  if (file.head().starts_with("\xfe\xff")) encoding_ = Encoding::utf16_big;
  refill();
  if (std::string_view(window_.data(), end_).starts_with(kUtf8Mark)) at_ = kUtf8Mark.size();
}

size_t JsonCursor::read_utf16(char* into, size_t capacity) {
  std::u16string units(capacity / 4, u'\0');
  const size_t count = file_.read(reinterpret_cast<char*>(units.data()), units.size() * 2) / 2;
  file_ended_ = count < units.size();
  units.resize(count);
  if (encoding_ == Encoding::utf16_big) {
    for (char16_t& unit : units) unit = __builtin_bswap16(unit);
  }
  units.insert(0, std::exchange(utf16_carry_, {}));
  while (!units.empty() && units.back() >> 10U == 0xd800U >> 10U) {
    utf16_carry_.assign(1, units.back());
    units.pop_back();
  }
  return static_cast<size_t>(utf8::unchecked::utf16to8(units.begin(), units.end(), into) - into);
}

bool JsonCursor::refill() {
  if (file_ended_) return false;
  const size_t kept = end_ - at_;
  if (kept >= kJsonValueLimitBytes) {
    fail(fmt::format("one value is larger than the limit of {} MiB", kJsonValueLimitBytes / kMiB));
  }
  if (at_ > 0) {
    lines_before_window_ += count_lines({window_.data(), at_});
    bytes_before_window_ += at_;
    std::memmove(window_.data(), window_.data() + at_, kept);
  }
  at_ = mark_ = 0;
  // Doubling keeps the repeated attempts at one huge value linear.
  const size_t wanted = std::max(kReadBytes, kept);
  window_.resize(std::max(window_.size(), kept + wanted + RecordParser::kPaddingBytes));
  if (encoding_ == Encoding::utf8) {
    end_ = kept + file_.read(window_.data() + kept, wanted);
    file_ended_ = end_ < kept + wanted;
  } else {
    end_ = kept + read_utf16(window_.data() + kept, wanted);
  }
  // A crash can leave blocks that were allocated and never written.
  while (file_ended_ && end_ > 0 && window_[end_ - 1] == '\0') --end_;
  window_[end_] = '\0';
  scratch_ = window_;
  return true;
}

bool JsonCursor::at_end() {
  do {
    while (at_ < end_ && is_blank(window_[at_])) ++at_;
  } while (at_ == end_ && refill());
  mark_ = at_;
  return at_ == end_;
}

char JsonCursor::peek() {
  if (at_end()) throw CutShort();
  return window_[at_];
}

bool JsonCursor::take(char expected) {
  const bool found = peek() == expected;
  if (found) ++at_;
  return found;
}

const JsonRecord& JsonCursor::value() {
  peek();
  if (end_ - at_ < kReadBytes / 16) refill();
  while (!parse_clean() && !parse_repaired()) {
    if (!refill()) throw CutShort();
  }
  return parser_.record();
}

bool JsonCursor::parse_clean() {
  strict_result_ = parser_.parse(&scratch_[at_]);
  if (strict_result_.too_deep) {
    fail(fmt::format("values are nested deeper than the limit of {} levels", kNestingLimit));
  }
  if (!strict_result_.fault.empty()) return false;
  // A quote and a brace inside a name end the object early, which shows only in what follows.
  size_t next = at_ + strict_result_.offset;
  while (is_blank(window_[next])) ++next;
  if (parser_.record().is_object() && std::strchr(",]}{", window_[next]) == nullptr) return false;
  at_ += strict_result_.offset;
  return true;
}

bool JsonCursor::parse_repaired() {
  std::copy_n(&window_[at_], strict_result_.spoilt_size, &scratch_[at_]);
  const bool stopped_at_window_end = at_ + strict_result_.offset == end_;
  if (stopped_at_window_end && !strict_result_.fault.empty()) return false;

  RepairedJson repaired = repair_json_value({&window_[at_], end_ - at_});
  const size_t size = repaired.text.size();
  repaired_ = std::move(repaired.text.append(RecordParser::kPaddingBytes, '\0'));
  const RecordParser::Result result = parser_.parse(repaired_.data());
  constexpr size_t kLongestEscape = 12;
  if (repaired.ran_out && result.offset + kLongestEscape >= size) return false;
  if (!result.fault.empty()) {
    const std::string_view fault =
        strict_result_.fault.empty() ? result.fault : strict_result_.fault;
    fail_at(at_ + strict_result_.offset, fmt::format("the JSON is invalid ({})", fault));
  }
  for (const std::string_view warning : repaired.warnings) capture_.warn(std::string(warning));
  at_ += repaired.source_size;
  return true;
}

void JsonCursor::fail_at(size_t offset, std::string_view cause) const {
  const uint64_t line = 1 + lines_before_window_ + count_lines({window_.data(), offset});
  throw InputError(fmt::format("{}: line {}, byte {}: {}; mend it there or export the trace again",
                               file_.name(), line, bytes_before_window_ + offset, cause));
}

}  // namespace gapscope::formats
