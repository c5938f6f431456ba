#include "collector/python/scripts.h"

#include <array>
#include <set>
#include <string>
#include <utility>

#include "collector/core/threads.h"
#include "collector/jax/probe.h"
#include "collector/python/interruptions.h"
#include "collector/python/spool_module.h"
#include "collector/tensorflow/probe.h"
#include "collector/torch/compiled_code.h"

namespace gapscope::collector::python {
namespace {

struct Script {
  std::string_view trigger;  // "*" for one that every other needs
  const char* module;
  const char* source;
};

constexpr std::array kScripts = {
#include "embedded_scripts.inc"
};

std::array<bool, kScripts.size()> has_run{};

std::set<std::string, std::less<>>& lasting_warnings() {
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
  const std::string file = std::string(kScriptFolder) + script.module + ".py";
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
    warn_lastingly("the probe " + std::string(script.module) + " did not start: " +
                   (keep_if_interruption() ? "a signal interrupted it" : take_error()));
  }
  for (Object* owned : {result, code}) python.dec_ref(owned);
}

void run_foundation() {
  for (size_t i = 0; i < kScripts.size(); ++i) {
    if (kScripts[i].trigger != "*" || std::exchange(has_run[i], true)) continue;
    add_spool_module();
    torch::add_compiled_code_module();
    jax::add_native_module();
    tensorflow::add_native_module();
    run(kScripts[i]);
  }
}

}  // namespace

bool starts_scripts(std::string_view module) {
  for (size_t i = 0; i < kScripts.size(); ++i) {
    if (!has_run[i] && lies_in(module, kScripts[i].trigger)) return true;
  }
  return false;
}

void run_scripts(std::string_view being_imported) {
  if (api()->is_initialized() == 0) return;
  for (size_t i = 0; i < kScripts.size(); ++i) {
    const std::string_view trigger = kScripts[i].trigger;
    if (has_run[i] || !(lies_in(being_imported, trigger) || is_imported(trigger))) continue;
    has_run[i] = true;
    run_foundation();
    run(kScripts[i]);
  }
  raise_interruption_soon();
}

void add_native_module(const char* name, MethodDef* functions) {
  Object* module = api()->import_add_module(name);
  if (module == nullptr || api()->module_add_functions(module, functions) != 0) api()->err_clear();
}

void warn_lastingly(std::string_view message) {
  if (lasting_warnings().emplace(message).second) warn(message);
}

void repeat_lasting_warnings() {
  for (const std::string& message : lasting_warnings()) warn(message);
}

}  // namespace gapscope::collector::python
