#include "collector/python/scripts.h"

#include <set>
#include <string>
#include <utility>

#include "collector/core/probe.h"
#include "collector/core/threads.h"
#include "collector/python/interruptions.h"

namespace gapscope::collector::python {
namespace {

std::set<const Script*>& started_scripts() {
  static auto* scripts = new std::set<const Script*>();
  return *scripts;
}

std::set<std::string, std::less<>>& permanent_warnings() {
  static auto* warnings = new std::set<std::string, std::less<>>();
  return *warnings;
}

/// `importlib.import_module` announces only the submodules that the named one goes on to import.
bool lies_in(std::string_view module, std::string_view package) {
  return module.starts_with(package) &&
         (module.size() == package.size() || module[package.size()] == '.');
}

bool is_imported(std::string_view module) {
  return api()->dict_get_item_string(api()->import_get_module_dict(),
                                     std::string(module).c_str()) != nullptr;
}

/// Clears the pending exception, and returns its text.
std::string take_error() {
  const Api& python = *api();
  Object* type = nullptr;
  Object* value = nullptr;
  Object* traceback = nullptr;
  python.err_fetch(&type, &value, &traceback);
  Object* described = value != nullptr ? python.object_repr(value) : nullptr;
  const char* text = described != nullptr ? python.unicode_as_utf8(described) : nullptr;
  std::string error = text != nullptr ? text : "an unknown error";
  for (Object* owned : {described, traceback, value, type}) python.dec_ref(owned);
  python.err_clear();
  return error;
}

void run(const Script& script) {
  constexpr int kFileInput = 257;  // Py_file_input
  const Api& python = *api();
  const std::string file = std::string(spool::kScriptFolder) + script.module + ".py";
  Object* module = python.import_add_module(script.module);
  Object* code =
      module != nullptr ? python.compile_string(script.source, file.c_str(), kFileInput) : nullptr;
  Object* globals = code != nullptr ? python.module_get_dict(module) : nullptr;
  // Native code that imports looks for the builtins in its caller's globals.
  if (Object* builtins = globals != nullptr ? python.import_import_module("builtins") : nullptr) {
    python.dec_ref(
        python.object_call_method(globals, "__setitem__", "sN", "__builtins__", builtins));
  }
  Object* result = globals != nullptr ? python.eval_eval_code(code, globals, globals) : nullptr;
  if (result == nullptr) {
    warn_in_every_recording("the probe " + std::string(script.module) + " did not start: " +
                            (keep_if_interruption() ? "a signal interrupted it" : take_error()));
  }
  for (Object* owned : {result, code}) python.dec_ref(owned);
}

void run_common_scripts() {
  static bool has_modules = false;
  if (!std::exchange(has_modules, true)) call_probes(&Probe::add_python_module);
  for (const Probe* probe : probes) {
    for (const Script& script : probe->scripts) {
      if (script.trigger == "*" && started_scripts().insert(&script).second) run(script);
    }
  }
}

}  // namespace

bool starts_scripts(std::string_view module) {
  for (const Probe* probe : probes) {
    for (const Script& script : probe->scripts) {
      if (lies_in(module, script.trigger) && !started_scripts().contains(&script)) return true;
    }
  }
  return false;
}

void run_scripts(std::string_view being_imported) {
  if (api()->is_initialized() == 0) return;
  for (const Probe* probe : probes) {
    for (const Script& script : probe->scripts) {
      if (started_scripts().contains(&script)) continue;
      if (!lies_in(being_imported, script.trigger) && !is_imported(script.trigger)) continue;
      started_scripts().insert(&script);
      // Their hooks write into the interpreter's objects, and only the GIL guards their state.
      if (layout_of_this_interpreter() == nullptr) continue;
      run_common_scripts();
      run(script);
    }
  }
  raise_interruption_soon();
}

void add_native_module(const char* name, MethodDef* functions) {
  Object* module = api()->import_add_module(name);
  if (module == nullptr || api()->module_add_functions(module, functions) != 0) api()->err_clear();
}

void warn_in_every_recording(std::string_view message) {
  if (permanent_warnings().emplace(message).second) warn(message);
}

void repeat_permanent_warnings() {
  for (const std::string& message : permanent_warnings()) warn(message);
}

}  // namespace gapscope::collector::python
