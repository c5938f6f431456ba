// The shapes and dtypes of TensorFlow's tensors, read through their Python objects. Needs the GIL.
#pragma once

#include <array>

#include "collector/python/objects.h"

namespace gapscope::collector::tensorflow {

/// `dtype_names` is a tuple, by TensorFlow's number for each. False if this Python lacks a call.
bool describe_tensors_with(python::Object* tensor_type, python::Object* variable_type,
                           python::Object* dtype_names);

/// Asking for the shape of a result that is still being computed would wait for it.
void stop_describing_tensors();

class TensorTexts {
 public:
  /// A tensor, a variable, or a list or tuple of them. Anything else is passed over.
  void add(python::Object* value);

  /// In the form of spool::XlaDispatchRecord; of many tensors, only the first ones.
  [[nodiscard]] std::string_view text() const { return {text_.data(), bytes_}; }
  [[nodiscard]] uint32_t count() const { return count_; }

 private:
  void add_tensor(python::Object* value);
  void describe(python::Object* sizes, python::Object* dtype_number);

  std::array<char, 2048> text_;
  size_t bytes_ = 0;
  uint32_t count_ = 0;
};

}  // namespace gapscope::collector::tensorflow
