// Any bytes as a spool file, for the fuzzer and for its short form among the tests.
//
// A whole file is mostly empty, so an input has only what matters: the header's fields, and then
// chunks, each after a separator: its state in 8 bytes, its head in 24, and its records.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gapscope::test {

/// A sensible input with every type of record.
std::string sample_spool_input();

void write_spool_file(std::string_view input, const std::filesystem::path& path);

/// Reads and decodes the file. Throws std::logic_error on a row that no trace may hold.
/// Returns how many events it gave.
size_t decode_spool_file(const std::filesystem::path& path);

}  // namespace gapscope::test
