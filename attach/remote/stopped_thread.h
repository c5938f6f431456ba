// Holds one thread of another process still for a moment, as a debugger does. It sends no signal
// and takes none away, and the kernel lets the thread go on if we are killed.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <functional>

namespace gapscope::attach {

/// `busy` is for a thread that is in the midst of something else, and may be tried again.
enum class StopResult : uint8_t { done, busy, forbidden };

/// Calls `visit` with the thread's registers while it stands. That runs on the thread of ours that
/// may make ptrace calls for it, and must not throw.
StopResult while_stopped(pid_t tid, const std::function<void(user_regs_struct&)>& visit);

}  // namespace gapscope::attach
