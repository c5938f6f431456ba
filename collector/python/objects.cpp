#include "collector/python/objects.h"

#include <utility>

#include "collector/core/symbols.h"

namespace gapscope::collector::python {

bool find_object_api() {
  const auto find = [](const char* name, auto& target) {
    return find_symbol(RTLD_DEFAULT, name, target);
  };
  ObjectApi& a = objects;
  return find("PyBuffer_Release", a.buffer_release) && find("PyDict_Next", a.dict_next) &&
         find("PyErr_SetString", a.err_set_string) &&
         find("PyInstanceMethod_New", a.instance_method_new) &&
         find("PyList_GetItem", a.list_get_item) && find("PyList_Size", a.list_size) &&
         find("PyObject_Call", a.object_call) &&
         find("PyObject_CallFunction", a.object_call_function) &&
         find("PyObject_CallMethodObjArgs", a.object_call_method_obj_args) &&
         find("PyObject_CallNoArgs", a.object_call_no_args) &&
         find("PyObject_GetAttr", a.object_get_attr) &&
         find("PyObject_GetBuffer", a.object_get_buffer) && find("PyObject_Hash", a.object_hash) &&
         find("PyObject_IsTrue", a.object_is_true) && find("PyObject_Str", a.object_str) &&
         find("Py_BuildValue", a.py_build_value) && find("PyTuple_GetSlice", a.tuple_get_slice) &&
         find("PyTuple_New", a.tuple_new) && find("PyTuple_SetItem", a.tuple_set_item) &&
         find("PyTuple_Size", a.tuple_size) && find("PyType_GetFlags", a.type_get_flags) &&
         find("PyType_GetSlot", a.type_get_slot) &&
         find("PyUnicode_InternFromString", a.unicode_intern_from_string) &&
         find("PyWeakref_NewRef", a.weakref_new_ref) &&
         find("PyObject_GenericGetDict", a.object_generic_get_dict) &&
         find("PyDict_GetItem", a.dict_get_item) && find("PyDict_SetItem", a.dict_set_item) &&
         find("PyType_IsSubtype", a.type_is_subtype) && find("_Py_FalseStruct", a.false_object) &&
         find("PyExc_RuntimeError", a.exc_runtime_error);
}

void discard_error() {
  if (!keep_if_interruption()) api()->err_clear();
}

Reference attribute(Object* object, Object* name) {
  return Reference(object != nullptr ? objects.object_get_attr(object, name) : nullptr);
}

std::string_view text_of(Object* object) {
  const char* text = object != nullptr ? api()->unicode_as_utf8(object) : nullptr;
  if (text == nullptr) discard_error();
  return text != nullptr ? text : "";
}

Object* tuple_of(std::span<Object* const> values) {
  Object* tuple = objects.tuple_new(std::ssize(values));
  for (size_t i = 0; tuple != nullptr && i < values.size(); ++i) {
    api()->inc_ref(values[i]);
    objects.tuple_set_item(tuple, static_cast<ssize_t>(i), values[i]);
  }
  return tuple;
}

void replace_reference(Object*& slot, Object* object) {
  api()->inc_ref(object);
  api()->dec_ref(std::exchange(slot, object));
}

Object* raise_error(const char* reason) {
  objects.err_set_string(*objects.exc_runtime_error, reason);
  return nullptr;
}

MethodDef with_keywords(const char* name, Object* (*function)(Object*, Object*, Object*)) {
  constexpr int kFlags = 3;  // METH_VARARGS | METH_KEYWORDS
  return {name, reinterpret_cast<decltype(MethodDef::function)>(reinterpret_cast<void*>(function)),
          kFlags};
}

}  // namespace gapscope::collector::python
