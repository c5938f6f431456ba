#include "collector/python/interpreter.h"

#include "collector/core/symbols.h"
#include "trace/model/code_owner.h"
#include "trace/spool/host.h"

// Null in a process without Python, which a dlsym that fails would take far longer to tell.
extern "C" [[gnu::weak, gnu::visibility("default")]] int Py_IsInitialized();

namespace gapscope::collector::python {
namespace {

bool find_api(Api& a) {
  const auto find = [](const char* name, auto& target) {
    return find_symbol(RTLD_DEFAULT, name, target);
  };
  return find("PySys_AddAuditHook", a.sys_add_audit_hook) && find("Py_GetVersion", a.get_version) &&
         find("Py_IsInitialized", a.is_initialized) &&
         find("Py_AddPendingCall", a.add_pending_call) &&
         find("PyGILState_GetThisThreadState", a.gil_state_get_this_thread_state) &&
         find("PyEval_GetFrame", a.eval_get_frame) &&
         find("PyImport_ImportModule", a.import_import_module) &&
         find("PyObject_GetAttrString", a.object_get_attr_string) &&
         find("PyObject_CallMethod", a.object_call_method) &&
         find("PyCFunction_NewEx", a.c_function_new_ex) &&
         find("PyTuple_GetItem", a.tuple_get_item) &&
         find("PyDict_GetItemString", a.dict_get_item_string) &&
         find("PyUnicode_AsUTF8", a.unicode_as_utf8) && find("PyLong_AsLong", a.long_as_long) &&
         find("Py_IncRef", a.inc_ref) && find("Py_DecRef", a.dec_ref) &&
         find("PyErr_Clear", a.err_clear) &&
         find("PyErr_ExceptionMatches", a.err_exception_matches) &&
         find("PyErr_Restore", a.err_restore) && find("PyExc_Exception", a.exc_exception) &&
         find("PyMem_GetAllocator", a.mem_get_allocator) &&
         find("PyMem_SetAllocator", a.mem_set_allocator) && find("_Py_NoneStruct", a.none) &&
         find("PyCode_Type", a.code_type) && find("PyUnicode_Type", a.unicode_type) &&
         find("PyBytes_Type", a.bytes_type) && find("PyArg_ParseTuple", a.arg_parse_tuple) &&
         find("PyBool_FromLong", a.bool_from_long) && find("Py_CompileString", a.compile_string) &&
         find("PyErr_Fetch", a.err_fetch) && find("PyEval_EvalCode", a.eval_eval_code) &&
         find("PyImport_AddModule", a.import_add_module) &&
         find("PyImport_GetModuleDict", a.import_get_module_dict) &&
         find("PyModule_AddFunctions", a.module_add_functions) &&
         find("PyModule_GetDict", a.module_get_dict) &&
         find("PyObject_CallObject", a.object_call_object) &&
         find("PyObject_Repr", a.object_repr) && find("PyEval_SaveThread", a.eval_save_thread) &&
         find("PyEval_RestoreThread", a.eval_restore_thread) && find("_PyRuntime", a.runtime);
}

}  // namespace

const Api* api() {
  if (Py_IsInitialized == nullptr) return nullptr;
  static Api found;
  static const bool present = find_api(found);
  return present ? &found : nullptr;
}

bool is_free_threaded() { return contains(api()->get_version(), "free-threading"); }

const Layout* layout_of_this_interpreter() {
  const std::string_view version = api()->get_version();
  if (!version.starts_with("3.") || is_free_threaded()) return nullptr;
  return spool::python_layout(spool::integer_or(version.substr(2), 0));
}

}  // namespace gapscope::collector::python
