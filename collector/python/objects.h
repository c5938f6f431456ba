// The part of CPython's API for probes that look at a framework's objects. They run with the GIL
// held, which also guards their state.
#pragma once

#include <span>
#include <string_view>

#include "collector/core/safe_read.h"
#include "collector/python/interpreter.h"
#include "collector/python/interruptions.h"

namespace gapscope::collector::python {

/// Py_buffer.
struct Buffer {
  const std::byte* data;
  Object* owner;
  ssize_t bytes;
  ssize_t item_bytes;
  int read_only;
  int rank;
  const char* format;
  const ssize_t* sizes;
  const ssize_t* strides;
  const ssize_t* suboffsets;
  void* internal;
};

/// Each member is the C API function or object of the same name, in snake case.
struct ObjectApi {
  void (*buffer_release)(Buffer*);
  Object* (*dict_get_item)(Object*, Object*);
  int (*dict_next)(Object*, ssize_t*, Object**, Object**);
  int (*dict_set_item)(Object*, Object*, Object*);
  void (*err_set_string)(Object*, const char*);
  Object* (*instance_method_new)(Object*);
  Object* (*list_get_item)(Object*, ssize_t);
  ssize_t (*list_size)(Object*);
  Object* (*object_call)(Object*, Object*, Object*);
  Object* (*object_call_function)(Object*, const char*, ...);
  Object* (*object_call_method_obj_args)(Object*, Object*, ...);
  Object* (*object_call_no_args)(Object*);
  Object* (*object_get_attr)(Object*, Object*);
  Object* (*object_generic_get_dict)(Object*, void*);
  int (*object_get_buffer)(Object*, Buffer*, int);
  ssize_t (*object_hash)(Object*);
  int (*object_is_true)(Object*);
  Object* (*object_str)(Object*);
  Object* (*py_build_value)(const char*, ...);
  Object* (*tuple_get_slice)(Object*, ssize_t, ssize_t);
  Object* (*tuple_new)(ssize_t);
  int (*tuple_set_item)(Object*, ssize_t, Object*);
  ssize_t (*tuple_size)(Object*);
  unsigned long (*type_get_flags)(Object*);
  void* (*type_get_slot)(Object*, int);
  int (*type_is_subtype)(Object*, Object*);
  Object* (*unicode_intern_from_string)(const char*);
  Object* (*weakref_new_ref)(Object*, Object*);
  Object** exc_runtime_error;
  Object* false_object;
};

/// Filled in by `find_object_api`, which returns whether this Python has it all.
inline ObjectApi objects;
bool find_object_api();

/// Clears the error of a call of ours. An interruption, such as Ctrl-C, is kept for the host.
void discard_error();

/// Owns the result of a call, which is null if that failed.
class Reference {
 public:
  explicit Reference(Object* result) : object_(result) {
    if (result == nullptr) discard_error();
  }
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference() { api()->dec_ref(object_); }

  [[nodiscard]] Object* get() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  Object* object_;
};

/// Sets the host's pending exception aside for as long as it lives.
class SavedError {
 public:
  SavedError() { api()->err_fetch(&type_, &value_, &traceback_); }
  SavedError(const SavedError&) = delete;
  SavedError& operator=(const SavedError&) = delete;
  ~SavedError() { api()->err_restore(type_, value_, traceback_); }

 private:
  Object* type_ = nullptr;
  Object* value_ = nullptr;
  Object* traceback_ = nullptr;
};

/// In a PyTypeObject: where its instances keep the function that calls them.
constexpr size_t kVectorcallOffset = 56;

inline Object* type_of(Object* object) { return direct_read<Object*>(address_of(object) + 8); }

/// Null for null, so that calls can be chained.
Reference attribute(Object* object, Object* name);

/// Empty for anything but a str. It lasts as long as the object.
std::string_view text_of(Object* object);

/// A new reference, or null.
Object* tuple_of(std::span<Object* const> values);

/// Replaces a kept reference with a new one to `object`.
void replace_reference(Object*& slot, Object* object);

/// Raises RuntimeError and returns null.
Object* raise_error(const char* reason);

/// For a function that takes keywords too.
MethodDef with_keywords(const char* name, Object* (*function)(Object*, Object*, Object*));

}  // namespace gapscope::collector::python
