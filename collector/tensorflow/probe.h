// Records what Python asks TensorFlow's runtime to execute: eager operators and traced functions.
//
// Both pass through two entry points of its bindings, which _gapscope_tensorflow.py replaces with
// native hooks. These count each call, and within a window record it with its tensors' shapes
// (tensor_texts.h). What runs inside a traced function is seen by sampling the runtime's threads.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::tensorflow {

extern const Probe kProbe;

}  // namespace gapscope::collector::tensorflow
