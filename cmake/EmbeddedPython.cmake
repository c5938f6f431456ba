# gapscope_embed_python(TARGET [TRIGGER FILE]...)
# Compiles a probe's Python files into the collector. For the folder collector/NAME, it generates
# "collector/NAME/scripts.inc", which defines NAME::kScripts for the probe's `scripts`.
# Each is run once, in this order, when the program first imports the module TRIGGER.
function(gapscope_embed_python target)
  set(rows "")
  set(arguments ${ARGN})
  while(arguments)
    list(POP_FRONT arguments trigger file)
    cmake_path(GET file STEM module)
    file(READ ${file} source)
    string(APPEND rows "Script{\"${trigger}\", \"${module}\", R\"python(${source})python\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endwhile()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME probe)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(CONFIGURE OUTPUT ${generated}/collector/${probe}/scripts.inc @ONLY CONTENT [[
#include <array>

#include "collector/core/probe.h"

namespace gapscope::collector::@probe@ {
constexpr std::array kScripts = {
@rows@};
}
]])
  target_include_directories(${target} PRIVATE ${generated})
endfunction()
