#include "recorder/frames/compiled_frames.h"

#include "base/text.h"
#include "frameworks/julia/frames.h"
#include "trace/model/julia_source.h"
#include "trace/spool/users_binary.h"

namespace gapscope::recorder {

bool is_users_source(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return !path.starts_with("/usr/") && !name.starts_with("cuda_runtime") &&
         !name.ends_with(".stub.c") &&
         !contains_any(path, {"/include/c++/", "/include/crt/", "/include/cccl/", "/include/cub/",
                              "/include/thrust/", "/include/cuda/", "/include/ATen/",
                              "/include/c10/", "/include/torch/", "/site-packages/"});
}

FrameId CompiledFrames::frame_of(const DebugLines::Line& line, Owner owner) {
  StringPool& strings = trace_->strings;
  const std::string source = owner == Owner::user ? sources_->line(line.file, line.number) : "";
  return trace_->frames.intern({strings.intern(valid_utf8(line.file)),
                                strings.intern(valid_utf8(line.function)), line.number, owner,
                                strings.intern(source)});
}

std::span<const FrameId> CompiledFrames::of_users_binary(AddressSpace::Location location) {
  if (location.file == nullptr || !may_be_users_binary(location.file->path())) return {};
  const auto [entry, is_new] = users_.try_emplace({location.file, location.address});
  if (!is_new) return entry->second;
  for (const DebugLines::Line& line : location.file->lines_at(location.address)) {
    if (line.number > 0 && is_users_source(line.file)) {
      entry->second.push_back(frame_of(line, Owner::user));
    }
  }
  return entry->second;
}

std::span<const FrameId> CompiledFrames::of_julia(AddressSpace::Location location) {
  if (location.file == nullptr) return {};
  const auto [entry, is_new] = julias_.try_emplace({location.file, location.address});
  std::vector<FrameId>& frames = entry->second;
  if (!is_new) return frames;
  const std::string_view symbol = location.file->symbol_at(location.address).name;
  const std::string function(frameworks::julia_function_in(symbol));
  if (function.empty() && !location.file->is_generated()) return frames;
  // Julia's own image holds none of the user's code, and reading its DWARF would take minutes.
  if (!location.file->path().ends_with("/julia/sys.so")) {
    for (DebugLines::Line line : location.file->lines_at(location.address)) {
      if (line.function.ends_with(';')) line.function.pop_back();  // marks an inlined one
      const Owner owner = owner_of_julia_source(line.file);
      if (owner != Owner::native) frames.push_back(frame_of(line, owner));
    }
  }
  if (frames.empty()) {
    frames.push_back(frame_of({location.file->path(), function}, Owner::standard_library));
  }
  return frames;
}

}  // namespace gapscope::recorder
