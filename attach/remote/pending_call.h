// Has another process's interpreter load the collector, at a point of its own choosing.
//
// Loading a library from a thread that was stopped just anywhere can deadlock. So the main thread
// is only sent through Py_AddPendingCall, and Python makes that call between two bytecodes. The few
// instructions that this takes lie in the unused end of a page of code. They put every register
// back by themselves, and one system call of ours sets them off, so we may be killed at any moment.
#pragma once

#include "attach/remote/python.h"
#include "attach/remote/stopped_thread.h"

namespace gapscope::attach {

class PendingCall {
 public:
  /// The paths are as the process sees them. Throws InputError with the reason why it cannot be
  /// made to load anything.
  PendingCall(const RemoteProcess& process, const MemoryMap& map, const RemotePython& python,
              const std::string& collector, const std::string& inbox);

  /// Queues the call, if the main thread is at a place where that is safe. The call does nothing if
  /// it finds the loader busy.
  [[nodiscard]] StopResult queue() const;

 private:
  [[nodiscard]] bool is_safe_at(const user_regs_struct& registers) const;
  [[nodiscard]] bool divert(user_regs_struct& registers) const;

  const RemoteProcess* process_;
  const RemotePython* python_;
  AddressRange stack_;
  std::vector<AddressRange> runtime_;
  std::string image_;
  uintptr_t image_address_ = 0;
};

}  // namespace gapscope::attach
