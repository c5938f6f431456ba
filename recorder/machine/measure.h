// Times this CPU. Trials are far shorter than a scheduler's turn, so other work spoils few of them.
#pragma once

#include <optional>
#include <span>

#include "trace/model/hardware.h"

namespace gapscope::recorder {

struct CpuMeasurement {
  CpuRates rates;
  /// False if there was too little memory, or too few trials ran undisturbed.
  bool is_sound = false;
};

/// Takes about 0.25 s, and at most 96 MiB and half of `spare_bytes`. Nothing if that is too little.
std::optional<CpuMeasurement> measure_cpu(std::span<const int> cores, int64_t spare_bytes);

}  // namespace gapscope::recorder
