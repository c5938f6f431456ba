// The host's CPython: the few functions that we call, and which layout its structures have.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

#include "trace/spool/python_layout.h"

namespace gapscope::collector::python {

struct Object;

struct MethodDef {
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags = 1;  // METH_VARARGS: the arguments come as a tuple
  const char* doc = nullptr;
};

struct Allocator {
  void* context;
  void* allocate;
  void* allocate_zeroed;
  void* reallocate;
  void (*release)(void* context, void* block);
};

using AuditHook = int (*)(const char* event, Object* arguments, void* data);

/// Each member is the C API function of the same name, in snake case.
struct Api {
  int (*sys_add_audit_hook)(AuditHook, void*);
  const char* (*get_version)();
  int (*is_initialized)();
  int (*add_pending_call)(int (*)(void*), void*);
  void* (*gil_state_get_this_thread_state)();
  Object* (*eval_get_frame)();
  Object* (*import_import_module)(const char*);
  Object* (*object_get_attr_string)(Object*, const char*);
  Object* (*object_call_method)(Object*, const char*, const char*, ...);
  Object* (*c_function_new_ex)(MethodDef*, Object*, Object*);
  Object* (*tuple_get_item)(Object*, ssize_t);
  Object* (*dict_get_item_string)(Object*, const char*);
  const char* (*unicode_as_utf8)(Object*);
  long (*long_as_long)(Object*);
  void (*inc_ref)(Object*);
  void (*dec_ref)(Object*);
  void (*err_clear)();
  void (*mem_get_allocator)(int, Allocator*);
  void (*mem_set_allocator)(int, Allocator*);
  int (*arg_parse_tuple)(Object*, const char*, ...);
  Object* (*bool_from_long)(long);
  Object* (*compile_string)(const char*, const char*, int);
  void (*err_fetch)(Object**, Object**, Object**);
  int (*err_exception_matches)(Object*);
  void (*err_restore)(Object*, Object*, Object*);
  Object* (*eval_eval_code)(Object*, Object*, Object*);
  Object* (*import_add_module)(const char*);
  Object* (*import_get_module_dict)();
  int (*module_add_functions)(Object*, MethodDef*);
  Object* (*module_get_dict)(Object*);
  Object* (*object_call_object)(Object*, Object*);
  Object* (*object_repr)(Object*);
  void* (*eval_save_thread)();
  void (*eval_restore_thread)(void*);
  Object** exc_exception;
  Object* none;
  Object* code_type;
  Object* unicode_type;
  Object* bytes_type;
  void* runtime;
};

/// Null if the process has no CPython.
const Api* api();

inline Object* new_none() {
  api()->inc_ref(api()->none);
  return api()->none;
}

using Layout = spool::PythonLayout;

/// Null for a version or build whose structures we do not know.
const Layout* layout_of_this_interpreter();
bool is_free_threaded();

}  // namespace gapscope::collector::python
