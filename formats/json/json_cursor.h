// Reads JSON traces of many gigabytes, which are often slightly malformed.
//
// A cursor steps through the outer object and list, and each event in it is parsed alone into the
// few fields that importers use (json_record.h). If that fails, json_repair.h mends the event's
// text and it is parsed again, so one bad name does not cost the file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/input/input_file.h"
#include "formats/json/json_record.h"
#include "trace/model/trace.h"

namespace gapscope::formats {

/// Whether a file that begins like this holds a JSON object or list, in UTF-8 or UTF-16.
bool looks_like_json(std::string_view head);

/// Steps through a JSON file of any size, holding little more than the current value. Each value is
/// parsed by itself, so that a damaged one can be repaired and parsed again.
class JsonCursor {
 public:
  /// Thrown when the file ends where more must follow.
  struct CutShort {};

  JsonCursor(InputFile& file, Capture& capture);

  bool at_end();
  /// The next character that is not blank.
  char peek();
  bool take(char expected);
  /// Parses the next value. The record is valid until the next call.
  const JsonRecord& value();

  /// Throws an InputError that points at the last value or character looked at.
  [[noreturn]] void fail(std::string_view cause) const { fail_at(mark_, cause); }

 private:
  enum class Encoding { utf8, utf16_little, utf16_big };

  /// Drops what has been consumed and reads on; false at the end of the file.
  bool refill();
  size_t read_utf16(char* into, size_t capacity);
  bool parse_clean();
  bool parse_repaired();
  [[noreturn]] void fail_at(size_t offset, std::string_view cause) const;

  InputFile& file_;
  Capture& capture_;
  Encoding encoding_ = Encoding::utf8;
  std::u16string utf16_carry_;  // the first half of a surrogate pair
  RecordParser parser_;
  RecordParser::Result strict_result_;
  std::vector<char> window_;
  std::vector<char> scratch_;  // a copy of the window for the parser to spoil
  std::string repaired_;
  size_t at_ = 0;
  size_t mark_ = 0;
  size_t end_ = 0;
  bool file_ended_ = false;
  uint64_t bytes_before_window_ = 0;
  uint64_t lines_before_window_ = 0;
};

}  // namespace gapscope::formats
