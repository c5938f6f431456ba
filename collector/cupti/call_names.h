// Which CUDA functions matter. They are told by name, since their numbers differ between releases.
#pragma once

#include "trace/model/code_owner.h"

namespace gapscope::collector::cupti {

/// Calls that submit work or may block.
constexpr bool deserves_line(std::string_view function) {
  return contains_any(function, {"Launch", "Memcpy", "Memset", "Synchronize", "Alloc", "Malloc",
                                 "Free", "HostRegister"});
}

/// Calls at which CUPTI may put its own timing into a CUDA graph.
constexpr bool prepares_graph(std::string_view function) {
  return contains_any(function, {"BeginCapture", "GraphLaunch", "GraphInstantiate", "GraphUpload"});
}

/// Questions and settings, which frameworks make around every launch, and which no analysis uses.
constexpr bool is_noise(std::string_view function) {
  return contains_any(function,
                      {"Get", "Query", "PeekAt", "IsCapturing", "CaptureMode", "Occupancy",
                       "ElapsedTime", "SetAttribute", "SetDevice", "Current", "TensorMapEncode"}) &&
         !deserves_line(function);
}

}  // namespace gapscope::collector::cupti
