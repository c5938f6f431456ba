#include "recorder/decode/cuda_sites.h"

#include "base/text.h"
#include "trace/spool/users_binary.h"

namespace gapscope::recorder {
namespace {

/// More than a program can call between two flushes.
constexpr size_t kRecentCalls = size_t{1} << 20U;

/// A stub's name holds its kernel's, mangled or plain.
bool names_kernel(std::string_view stub, std::string_view function) {
  const std::string name(function.substr(0, function.find('<')));
  return contains(stub, std::to_string(name.size()) + name) || contains(stub, "_stub_" + name);
}

}  // namespace

void CudaSites::define(const spool::CudaStackRecord& record, std::string_view stack) {
  stacks_.try_emplace(record.key, NativeStack{record.registers, std::string(stack)});
}

void CudaSites::add(const spool::CudaSiteRecord& record) {
  recent_.resize(kRecentCalls);
  recent_[record.correlation % kRecentCalls] = {static_cast<uint32_t>(record.correlation),
                                                python_->call_site_at(record.user_position),
                                                record.stack_key};
}

std::optional<StackId> CudaSites::of_call(uint32_t correlation) {
  if (recent_.empty()) return {};
  const Site& site = recent_[correlation % kRecentCalls];
  if (site.correlation != correlation) return {};
  const auto native = stacks_.find(site.stack_key);
  if (native == stacks_.end()) return site.python_stack;
  std::optional<StackId>& unwound = native->second.unwound;
  if (!unwound) {
    unwound = unwind(native->second);
    std::string().swap(native->second.bytes);
  }
  return unwound;
}

StackId CudaSites::unwind(const NativeStack& stack) {
  std::vector<Frame> frames;
  StringPool& strings = trace_->strings;
  std::string stub;  // the frame before, if it was one
  code_->unwind(stack.registers, stack.bytes, [&](AddressSpace::Location location) {
    if (code_->loaded().julia) {
      for (const FrameId frame : compiled_.of_julia(location)) {
        if (trace_->frames[frame].owner == Owner::user) frames.push_back(trace_->frames[frame]);
      }
      return true;
    }
    if (location.file == nullptr || !may_be_users_binary(location.file->path())) return true;
    for (const DebugLines::Line& line : location.file->lines_at(location.address)) {
      // For `kernel<<<...>>>()`, nvcc calls a function of that name which calls a stub. The
      // function has the lines of the kernel's definition, and may have jumped to the stub.
      const bool is_kernel = !stub.empty() && names_kernel(stub, line.function);
      stub = contains(line.function, "__device_stub_") ? line.function : "";
      if (is_kernel || !stub.empty() || line.number <= 0 || !is_users_source(line.file)) continue;
      frames.push_back({strings.intern(valid_utf8(line.file)),
                        strings.intern(valid_utf8(line.function)), line.number, Owner::user,
                        strings.intern(sources_->line(line.file, line.number))});
    }
    return true;
  });
  StackId id{};
  for (; !frames.empty(); frames.pop_back()) {
    id = trace_->push_frame(id, trace_->frames.intern(frames.back()));
  }
  return id;
}

}  // namespace gapscope::recorder
