// Unwinds and names native stacks outside the process that they came from.
//
// A sample is the registers and a copy of the top of the stack. With the list of the process's
// modules, libunwind walks that copy by the unwind tables of the files on disk, so the process may
// have ended by then. elf_file.h names each address, and debug_lines.h finds its line.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "recorder/native/elf_file.h"
#include "trace/spool/format.h"

struct unw_addr_space;

namespace gapscope::recorder {

/// The files of all processes, each opened once.
class ElfFiles {
 public:
  explicit ElfFiles(std::string root = "") : root_(std::move(root)) {}

  ElfFile& at(const std::string& path) {
    return files_.try_emplace(path, path, root_).first->second;
  }
  ElfFile& add(ElfFile::Generated object) { return generated_.emplace_back(object); }

 private:
  std::string root_;
  std::map<std::string, ElfFile> files_;
  std::deque<ElfFile> generated_;
};

/// One process's code, against which its sampled stacks are unwound, during its life or after.
class AddressSpace {
 public:
  struct Module {
    uint64_t start;
    uint64_t end;
    uint64_t load_bias;
    std::string path;
    ElfFile* file = nullptr;  // opened at first use
  };
  /// An instruction; `file` is null for code that no known file holds.
  struct Location {
    ElfFile* file;
    uint64_t address;
    bool operator==(const Location&) const = default;
  };
  /// What the process is, as its libraries tell.
  struct Loaded {
    bool python = false;
    bool julia = false;
    bool tensorflow = false;
    bool framework = false;  // any other than NumPy
  };

  explicit AddressSpace(ElfFiles& files);

  void add_module(const spool::ModuleRecord& record, std::string_view path);
  /// `object` is an ELF object that a JIT compiler has loaded.
  void add_generated_code(std::string_view object);

  [[nodiscard]] Loaded loaded() const { return loaded_; }
  Location locate(uint64_t address);

  /// Calls `visit` for each frame, innermost first, until it returns false or the copy ends.
  template <typename Visit>
  void unwind(const spool::Registers& registers, std::string_view stack, Visit visit) {
    walk(registers, stack, &visit, [](void* context, Location location) {
      return (*static_cast<Visit*>(context))(location);
    });
  }

  /// The module that holds the address, or null.
  const Module* module_at(uint64_t address);

 private:
  void add(Module module);
  void walk(const spool::Registers& registers, std::string_view stack, void* context,
            bool (*visit)(void*, Location));

  ElfFiles* files_;
  Loaded loaded_;
  std::map<uint64_t, Module> modules_;  // by end
  std::unique_ptr<unw_addr_space, void (*)(unw_addr_space*)> unwinder_;
};

}  // namespace gapscope::recorder
