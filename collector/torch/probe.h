// Records PyTorch's operators and ranges, with one binary for all releases and none of its headers.
//
// It registers RecordFunction callbacks by their mangled names (abi.h), and finds where shapes lie
// by running view operators on known tensors (calibration.cpp). PyTorch is slower for as long as a
// callback is registered at all, so they come and go:
//
//   window      closed--------open-------closed--------
//   ranges      all           all        all
//   operators   1 in 512      all        1 in 512         between windows they are only counted
//
// passes.h records modules and backward passes, and allocations.h memory.
// The scripts record what only Python knows: compiles, graph breaks, process groups and options,
// and, when looks.h calls them, settings, padding and parameters.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::torch {

struct Layout;

/// Null if this PyTorch's tensors cannot be read.
const Layout* tensor_layout();

extern const Probe kProbe;

[[nodiscard]] bool is_loaded();
[[nodiscard]] bool is_attached();

}  // namespace gapscope::collector::torch
