#include "collector/jax/objects.h"

namespace gapscope::collector::jax {

bool find_object_api() {
  if (!python::find_object_api()) return false;
  const auto name = objects.unicode_intern_from_string;
  names = {name("aval"),     name("co_name"), name("dtype"), name("f_code"),     name("is_deleted"),
           name("is_ready"), name("shape"),   name("size"),  name("__wrapped__")};
  return true;
}

}  // namespace gapscope::collector::jax
