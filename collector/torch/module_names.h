// What each nn.Module is called. _gapscope_modules.py is asked once for each. All need the GIL.
#pragma once

#include <string_view>

#include "collector/python/interpreter.h"

namespace gapscope::collector::torch {

struct ModuleNamer {
  /// From a module, and whether it is called outside any other, to its name.
  python::Object* name_of = nullptr;
  /// A list, for weak references to the modules that have been given a submodule.
  python::Object* owners = nullptr;
  /// Dynamo's switch, as it would try to compile `name_of`.
  python::Object* set_eval_frame = nullptr;
};

void name_modules_with(const ModuleNamer& namer);

/// A model may be only ever called in parts, so who owns whom is learnt as it is built.
void note_owner(python::Object* module);

/// Empty for a module that is in no model. It lasts until Python runs again.
std::string_view name_of_module(python::Object* module, bool is_outermost);

}  // namespace gapscope::collector::torch
