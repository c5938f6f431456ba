#include "collector/tensorflow/tensor_texts.h"

#include <algorithm>
#include <charconv>

#include "collector/core/symbols.h"

namespace gapscope::collector::tensorflow {
namespace {

using python::api;
using python::attribute;
using python::Object;
using python::objects;
using python::Reference;

constexpr uint32_t kMostDescribed = 32;
constexpr size_t kMostSizeBytes = 21;
constexpr unsigned long kIsList = 1UL << 25U;   // Py_TPFLAGS_LIST_SUBCLASS
constexpr unsigned long kIsTuple = 1UL << 26U;  // Py_TPFLAGS_TUPLE_SUBCLASS

struct Known {
  Object* tensor_type;
  Object* variable_type;
  Object* dtype_names;
  int (*is_subtype)(Object*, Object*);
  // Names of attributes.
  Object* shape_tuple;
  Object* datatype_enum;
  Object* shape;
  Object* dims;
  Object* dtype;
  Object* type_enum;
};
Known known{};
bool describes = true;

}  // namespace

bool describe_tensors_with(Object* tensor_type, Object* variable_type, Object* dtype_names) {
  if (!find_symbol(RTLD_DEFAULT, "PyType_IsSubtype", known.is_subtype)) return false;
  const auto name = objects.unicode_intern_from_string;
  known.shape_tuple = name("_shape_tuple");
  known.datatype_enum = name("_datatype_enum");
  known.shape = name("_shape");
  known.dims = name("_dims");
  known.dtype = name("_dtype");
  known.type_enum = name("_type_enum");
  python::replace_reference(known.variable_type, variable_type);
  python::replace_reference(known.dtype_names, dtype_names);
  python::replace_reference(known.tensor_type, tensor_type);
  return true;
}

void stop_describing_tensors() { describes = false; }

void TensorTexts::add(Object* value) {
  if (value == nullptr || known.tensor_type == nullptr) return;
  const unsigned long flags = objects.type_get_flags(python::type_of(value));
  if ((flags & kIsList) != 0) {
    for (ssize_t i = 0; i < objects.list_size(value); ++i)
      add_tensor(objects.list_get_item(value, i));
  } else if ((flags & kIsTuple) != 0) {
    for (ssize_t i = 0; i < objects.tuple_size(value); ++i)
      add_tensor(api()->tuple_get_item(value, i));
  } else {
    add_tensor(value);
  }
}

void TensorTexts::add_tensor(Object* value) {
  const bool is_tensor = python::type_of(value) == known.tensor_type;
  if (!is_tensor && known.is_subtype(python::type_of(value), known.variable_type) == 0) return;
  if (++count_ > kMostDescribed || !describes) return;
  if (is_tensor) {
    const Reference sizes(objects.object_call_method_obj_args(value, known.shape_tuple, nullptr));
    const Reference dtype(objects.object_call_method_obj_args(value, known.datatype_enum, nullptr));
    describe(sizes.get(), dtype.get());
  } else {
    describe(attribute(attribute(value, known.shape).get(), known.dims).get(),
             attribute(attribute(value, known.dtype).get(), known.type_enum).get());
  }
}

void TensorTexts::describe(Object* sizes, Object* dtype_number) {
  if (sizes == nullptr || dtype_number == nullptr) return;
  const ssize_t rank = objects.tuple_size(sizes);
  Object* name = rank < 0
                     ? nullptr
                     : api()->tuple_get_item(known.dtype_names, api()->long_as_long(dtype_number));
  if (name == nullptr) return python::discard_error();
  const std::string_view dtype = python::text_of(name);
  if (dtype.size() + 2 + static_cast<size_t>(rank) * kMostSizeBytes > text_.size() - bytes_) return;
  char* out = std::ranges::copy(dtype, text_.data() + bytes_).out;
  *out++ = ':';
  for (ssize_t axis = 0; axis < rank; ++axis) {
    const long size = api()->long_as_long(api()->tuple_get_item(sizes, axis));
    if (size < 0) python::discard_error();  // a size that varies, which stays -1
    if (axis > 0) *out++ = ',';
    out = std::to_chars(out, text_.data() + text_.size(), size).ptr;
  }
  *out++ = ';';
  bytes_ = static_cast<size_t>(out - text_.data());
}

}  // namespace gapscope::collector::tensorflow
