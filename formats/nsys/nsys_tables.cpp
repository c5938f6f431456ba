#include "formats/nsys/nsys_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.h"

namespace gapscope::formats {

namespace {

bool is_shorter_than_its_header_says(const std::filesystem::path& path) {
  constexpr size_t kPageSizeOffset = 16;
  constexpr size_t kPageCountOffset = 28;
  std::array<char, kPageCountOffset + 4> header{};
  std::ifstream(path, std::ios::binary).read(header.data(), header.size());
  const auto big_endian = [&](size_t offset, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i)
      value = value << 8U | static_cast<uint8_t>(header[offset + i]);
    return value;
  };
  const uint64_t page_bytes = big_endian(kPageSizeOffset, 2);  // 1 stands for 65,536
  std::error_code unknown;
  return std::filesystem::file_size(path, unknown) <
         (page_bytes == 1 ? 65536 : page_bytes) * big_endian(kPageCountOffset, 4);
}

}  // namespace

NsysTables::NsysTables(const std::filesystem::path& path)
    : database_(path, sqlite::Database::Mode::read),
      cut_short_(is_shorter_than_its_header_says(path)) {
  // This setting makes SQLite open such a file at all. The connection stays read-only.
  if (cut_short_)
    sqlite3_db_config(database_.handle(), SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
}

void NsysTables::up_to_the_cut(const std::function<void()>& read) const {
  try {
    read();
  } catch (const InputError&) {
    if (!cut_short_) throw;
  }
}

int64_t NsysTables::count(std::string_view table) {
  int64_t rows = 0;
  if (has(table))
    up_to_the_cut([&] { rows = database_.integer(fmt::format("SELECT count(*) FROM {}", table)); });
  return rows;
}

std::vector<std::string> NsysTables::columns_of(std::string_view table) {
  std::vector<std::string> names;
  up_to_the_cut([&] {
    // Views do not count, since one can run without end.
    sqlite::Statement kind(database_,
                           "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?");
    kind.bind(0, table);
    if (!kind.step()) return;
    sqlite::Statement columns(database_, fmt::format("PRAGMA table_info({})", table));
    while (columns.step()) names.emplace_back(columns.text(1));
  });
  return names;
}

std::string NsysTables::selection(std::string_view table,
                                  std::initializer_list<std::string_view> columns) {
  const std::vector<std::string> present = columns_of(table);
  std::vector<std::string> selected;
  for (const std::string_view column : columns) {
    const bool exists = std::ranges::find(present, column) != present.end();
    selected.push_back(exists ? fmt::format("[{}]", column) : "NULL");
  }
  return fmt::format("SELECT {} FROM {}", fmt::join(selected, ", "), table);
}

}  // namespace gapscope::formats
