#pragma once

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recorder/native/debug_lines.h"

namespace gapscope::recorder {

/// An executable or library on disk. Addresses are the file's own, before relocation. A file that
/// cannot be read behaves as an empty one.
class ElfFile {
 public:
  /// `root` goes before the path of a file in a container.
  explicit ElfFile(std::string path, const std::string& root = "");

  /// An object that a JIT compiler has loaded, whose sections state where they are.
  struct Generated {
    std::string_view bytes;
  };
  explicit ElfFile(Generated object);
  [[nodiscard]] bool is_generated() const { return is_generated_; }

  struct Range {
    uint64_t start;
    uint64_t end;
  };
  /// The sections that hold instructions.
  [[nodiscard]] std::vector<Range> code_sections() const;

  /// The instruction's line, then the lines from which it was inlined.
  std::vector<DebugLines::Line> lines_at(uint64_t address);

  struct Symbol {
    uint64_t start = 0;
    uint64_t bytes = 0;
    const char* name = "";
  };
  /// The function that holds the address; a nameless one where symbols were stripped.
  Symbol symbol_at(uint64_t address);

  /// Whether only its exported functions have names. Known once a symbol has been asked for.
  [[nodiscard]] bool is_stripped() const { return symbols_ && !has_full_symbols_; }

  /// The file's bytes from the address to the end of its segment.
  [[nodiscard]] std::string_view bytes_at(uint64_t address) const;

  /// Where .eh_frame_hdr is.
  [[nodiscard]] std::optional<uint64_t> unwind_index() const { return unwind_index_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  void read_symbols();
  [[nodiscard]] uint64_t address_of(const Elf64_Sym& symbol) const;
  void relocate_debug_sections();

  struct Segment {
    uint64_t address;
    std::string_view bytes;
  };

  std::string path_;
  std::vector<char> image_;  // unless it is read from disk
  bool is_generated_ = false;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<Segment> segments_;
  std::optional<uint64_t> unwind_index_;
  bool has_full_symbols_ = false;
  std::optional<std::vector<Symbol>> symbols_;  // sorted; read at first use
  std::optional<DebugLines> lines_;
};

}  // namespace gapscope::recorder
