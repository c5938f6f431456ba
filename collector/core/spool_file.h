#pragma once

#include "trace/spool/spool_file.h"

namespace gapscope::collector {

using spool::SpoolFile;

/// The spool being recorded to, or null.
inline std::atomic<SpoolFile*> current_spool{nullptr};

}  // namespace gapscope::collector
