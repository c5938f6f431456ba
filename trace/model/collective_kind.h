#pragma once

#include "trace/model/vocabulary.h"

namespace gapscope::inline trace {

/// In those up to `barrier`, no rank can finish before all of its group have begun.
GAPSCOPE_VOCABULARY(CollectiveKind, all_reduce, all_gather, reduce_scatter, all_to_all, barrier,
                    broadcast, reduce, gather, scatter, send_receive, other);

constexpr bool awaits_all(CollectiveKind kind) { return kind <= CollectiveKind::barrier; }

}  // namespace gapscope::inline trace
