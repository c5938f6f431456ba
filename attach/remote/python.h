// The CPython of another process.
#pragma once

#include "attach/remote/modules.h"
#include "trace/spool/python_layout.h"

namespace gapscope::attach {

struct RemotePython {
  /// Nothing if the process has no CPython.
  static std::optional<RemotePython> of(const RemoteProcess& process, const MemoryMap& map);

  /// Of a function or object that python.cpp lists; empty if it is not there.
  [[nodiscard]] AddressRange symbol(std::string_view name) const;

  /// By the threads' numbers in their own PID namespace.
  [[nodiscard]] std::map<pid_t, uintptr_t> thread_states(const RemoteProcess& process) const;

  /// Whether the interpreter has started, and not yet ended.
  [[nodiscard]] bool runs_main_thread(const RemoteProcess& process) const;

  RemoteSymbols symbols;
  /// Null for a version or build whose structures we do not know.
  const spool::PythonLayout* layout = nullptr;
};

/// Whether it is the interpreter's or the C library's, which are never unloaded.
bool is_runtime(const RemoteModule& module);

}  // namespace gapscope::attach
