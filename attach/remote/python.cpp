#include "attach/remote/python.h"

namespace gapscope::attach {
namespace {

constexpr auto kWantedSymbols = std::to_array<std::string_view>(
    {"_PyRuntime", "Py_Version", "Py_NewRef", "_Py_DecRefShared", "PyCode_Type", "PyUnicode_Type",
     "Py_IsInitialized", "Py_AddPendingCall", "_PyEval_EvalFrameDefault", "dlopen", "dlsym",
     "__errno_location", "_rtld_global"});

}  // namespace

bool is_runtime(const RemoteModule& module) {
  return module.is_executable ||
         starts_with_any(module.name(), {"libpython", "libc.so", "libc-2.", "libdl.so", "libdl-2.",
                                         "libpthread", "libm.so", "libm-2.", "ld-linux", "ld-2."});
}

std::optional<RemotePython> RemotePython::of(const RemoteProcess& process, const MemoryMap& map) {
  RemotePython python;
  for (const RemoteModule& module : map.modules) {
    if (is_runtime(module)) find_symbols(process, module, kWantedSymbols, python.symbols);
  }
  if (!python.symbols.contains("_PyRuntime")) return {};
  // 3.11 is the first to state its version, and Py_NewRef came with 3.10.
  constexpr int kMinorByte = 2;
  int minor_version =
      spool::copy_field<uint8_t>(process, python.symbol("Py_Version").start, kMinorByte);
  if (minor_version == 0 && python.symbols.contains("Py_NewRef")) minor_version = 10;
  const bool is_free_threaded = python.symbols.contains("_Py_DecRefShared");
  if (!is_free_threaded) python.layout = spool::python_layout(minor_version);
  return python;
}

AddressRange RemotePython::symbol(std::string_view name) const {
  const auto found = symbols.find(name);
  return found != symbols.end() ? found->second : AddressRange{};
}

std::map<pid_t, uintptr_t> RemotePython::thread_states(const RemoteProcess& process) const {
  std::map<pid_t, uintptr_t> states;
  spool::for_each_python_thread(*layout, symbol("_PyRuntime").start, process,
                                [&](pid_t tid, uintptr_t state) { states[tid] = state; });
  return states;
}

bool RemotePython::runs_main_thread(const RemoteProcess& process) const {
  return spool::top_frame(*layout, thread_states(process)[process.inner_pid],
                          [&](uintptr_t at) { return spool::copy_field(process, at, 0); }) != 0;
}

}  // namespace gapscope::attach
