// What all of the JAX probe uses of Python.
#pragma once

#include "collector/python/objects.h"

namespace gapscope::collector::jax {

using python::api;
using python::attribute;
using python::Buffer;
using python::discard_error;
using python::Object;
using python::objects;
using python::raise_error;
using python::Reference;
using python::replace_reference;
using python::SavedError;
using python::text_of;
using python::type_of;
using python::unless_interrupted;

/// Names of attributes, made once.
struct AttributeNames {
  Object* aval;
  Object* co_name;
  Object* dtype;
  Object* f_code;
  Object* is_deleted;
  Object* is_ready;
  Object* shape;
  Object* size;
  Object* wrapped;
};
inline AttributeNames names;

/// Fills in `objects` and `names`; false if this Python lacks something.
bool find_object_api();

}  // namespace gapscope::collector::jax
