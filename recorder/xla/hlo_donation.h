// What a program would be spared if its arguments were donated.
#pragma once

#include "recorder/xla/hlo_module.h"

namespace gapscope::recorder {

struct MissedDonation {
  /// Of parameters that are copied whole, only to be returned with a part changed.
  double copied_bytes = 0;
  /// Of all results that could have taken over the buffer of a parameter.
  double undonated_bytes = 0;
  bool operator==(const MissedDonation&) const = default;
};

MissedDonation missed_donation_of(const HloModule& module);

}  // namespace gapscope::recorder
