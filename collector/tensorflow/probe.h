// Records what Python asks TensorFlow's runtime to execute: eager operators and traced functions.
#pragma once

namespace gapscope::collector::tensorflow {

/// Makes `_gapscope_tensorflow_native` importable, with which the scripts put the hooks in place.
void add_native_module();

}  // namespace gapscope::collector::tensorflow
