#include "recorder/native/address_space.h"

#include <libunwind.h>

#include <cstring>

#include "base/strings.h"

// Exported for unwinders of copied stacks, but declared in no installed header.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int _Ux86_64_dwarf_search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace gapscope::recorder {
namespace {

constexpr int kMaxFrames = 64;
constexpr size_t kCachedFrames = 4096;

/// What libunwind's callbacks read from.
struct Snapshot {
  AddressSpace* space;
  const spool::Registers* registers;
  std::string_view stack;
};

/// The start of .eh_frame_hdr in the one encoding that linkers write.
struct UnwindIndexHeader {
  std::array<uint8_t, 4> version_and_encodings;
  int32_t frames_offset;
  uint32_t entries;
};
constexpr std::array<uint8_t, 4> kUsualEncodings = {1, 0x1b, 0x03, 0x3b};

int find_proc_info(unw_addr_space_t unwinder, unw_word_t address, unw_proc_info_t* info,
                   int needs_unwind_info, void* snapshot) {
  const AddressSpace::Module* module = static_cast<Snapshot*>(snapshot)->space->module_at(address);
  const auto index = module != nullptr ? module->file->unwind_index() : std::nullopt;
  const std::string_view bytes = index ? module->file->bytes_at(*index) : std::string_view();
  UnwindIndexHeader header{};
  if (bytes.size() < sizeof(header)) return -UNW_ENOINFO;
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version_and_encodings != kUsualEncodings) return -UNW_ENOINFO;
  unw_dyn_info_t table{};
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.start_ip = module->start;
  table.end_ip = module->end;
  table.u.rti.segbase = module->load_bias + *index;
  table.u.rti.table_data = table.u.rti.segbase + sizeof(header);
  table.u.rti.table_len = header.entries;  // in words, and an entry is one word
  return _Ux86_64_dwarf_search_unwind_table(unwinder, address, &table, info, needs_unwind_info,
                                            snapshot);
}

int access_mem(unw_addr_space_t /*unwinder*/, unw_word_t address, unw_word_t* value, int writes,
               void* argument) {
  const auto& snapshot = *static_cast<Snapshot*>(argument);
  const uint64_t top = (*snapshot.registers)[spool::kStackPointer];
  std::string_view bytes;
  if (address - top < snapshot.stack.size()) {
    bytes = snapshot.stack.substr(address - top);
  } else if (const AddressSpace::Module* module = snapshot.space->module_at(address)) {
    bytes = module->file->bytes_at(address - module->load_bias);
  }
  if (writes != 0 || bytes.empty()) return -UNW_EINVAL;
  *value = 0;
  std::memcpy(value, bytes.data(), std::min(bytes.size(), sizeof(*value)));
  return 0;
}

int access_reg(unw_addr_space_t /*unwinder*/, unw_regnum_t number, unw_word_t* value, int writes,
               void* snapshot) {
  const spool::Registers& registers = *static_cast<Snapshot*>(snapshot)->registers;
  if (writes != 0 || number < 0 || number >= std::ssize(registers)) return -UNW_EBADREG;
  *value = registers[static_cast<size_t>(number)];
  return 0;
}

/// Of a blocked thread only the stack and instruction pointers can be read, and code that keeps a
/// frame pointer cannot be unwound without it. It points at the first pair on the stack of a
/// caller's frame and a return address.
uint64_t find_frame_pointer(AddressSpace& space, uint64_t top, std::string_view stack) {
  constexpr size_t kSearchedBytes = 512;
  constexpr uint64_t kLargestFrameBytes = 4096;
  for (size_t at = top % 16; at + 16 <= std::min(stack.size(), kSearchedBytes); at += 16) {
    std::array<uint64_t, 2> pair{};
    std::memcpy(pair.data(), &stack[at], sizeof(pair));
    const bool points_up = pair[0] > top + at && pair[0] - (top + at) < kLargestFrameBytes;
    if (points_up && pair[0] % 16 == 0 && space.module_at(pair[1]) != nullptr) return top + at;
  }
  return 0;
}

unw_addr_space_t create_unwinder() {
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_proc_info;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
    return -UNW_ENOINFO;
  };
  accessors.access_mem = access_mem;
  accessors.access_reg = access_reg;
  unw_addr_space_t unwinder = unw_create_addr_space(&accessors, 0);
  unw_set_caching_policy(unwinder, UNW_CACHE_GLOBAL);
  unw_set_cache_size(unwinder, kCachedFrames, 0);
  return unwinder;
}

}  // namespace

AddressSpace::AddressSpace(ElfFiles& files)
    : files_(&files), unwinder_(create_unwinder(), unw_destroy_addr_space) {}

void AddressSpace::add(Module module) {
  // What lay there before has been unloaded.
  auto overlapped = modules_.upper_bound(module.start);
  while (overlapped != modules_.end() && overlapped->second.start < module.end) {
    overlapped = modules_.erase(overlapped);
  }
  modules_[module.end] = std::move(module);
  unw_flush_cache(unwinder_.get(), 0, 0);
}

void AddressSpace::add_module(const spool::ModuleRecord& record, std::string_view path) {
  add({record.start, record.end, record.load_bias, std::string(path)});
  const std::string_view name = path.substr(path.rfind('/') + 1);
  loaded_.python |= starts_with_any(name, {"python", "libpython"}) || contains(name, ".cpython-");
  loaded_.julia |= name.starts_with("libjulia-internal");
  loaded_.tensorflow |= name.starts_with("libtensorflow");
  loaded_.framework |= contains_any(path, {"/libtorch", "/jaxlib/", "/libtensorflow"});
}

void AddressSpace::add_generated_code(std::string_view object) {
  ElfFile& file = files_->add({object});
  for (const ElfFile::Range code : file.code_sections()) add({code.start, code.end, 0, "", &file});
}

AddressSpace::Location AddressSpace::locate(uint64_t address) {
  const Module* module = module_at(address);
  return module != nullptr ? Location{module->file, address - module->load_bias} : Location{};
}

const AddressSpace::Module* AddressSpace::module_at(uint64_t address) {
  const auto found = modules_.upper_bound(address);
  if (found == modules_.end() || address < found->second.start) return nullptr;
  Module& module = found->second;
  if (module.file == nullptr) module.file = &files_->at(module.path);
  return &module;
}

void AddressSpace::walk(const spool::Registers& registers, std::string_view stack, void* context,
                        bool (*visit)(void*, Location)) {
  spool::Registers known = registers;
  if (known[UNW_X86_64_RBP] == 0) {
    known[UNW_X86_64_RBP] = find_frame_pointer(*this, known[spool::kStackPointer], stack);
  }
  Snapshot snapshot{this, &known, stack};
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, unwinder_.get(), &snapshot) != 0) return;
  for (int depth = 0; depth < kMaxFrames; ++depth) {
    unw_word_t address = 0;
    if (unw_get_reg(&cursor, UNW_REG_IP, &address) != 0 || address == 0) return;
    if (depth > 0) --address;  // a return address may already belong to the next function
    const Location location = locate(address);
    // Past the innermost frame, an address in no module means that the unwinder guessed wrong.
    if (location.file == nullptr && depth > 0) return;
    if (!visit(context, location) || unw_step(&cursor) <= 0) return;
  }
}

}  // namespace gapscope::recorder
