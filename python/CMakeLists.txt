if(GAPSCOPE_SANITIZE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(gapscope_python MODULE ${sources})
target_link_libraries(gapscope_python PRIVATE gapscope_formats gapscope_render)
target_link_options(gapscope_python PRIVATE -Wl,-z,defs)
gapscope_compile_quickly(gapscope_python)
gapscope_link_runtime_statically(gapscope_python)
set_target_properties(gapscope_python PROPERTIES OUTPUT_NAME analysis
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gapscope)

# Under site-packages even in the build tree, so that its frames are not taken for the user's.
set(package ${PROJECT_BINARY_DIR}/lib/site-packages/gapscope)
file(REMOVE_RECURSE ${package})  # an older build's extension would hide a module
file(GLOB sources CONFIGURE_DEPENDS gapscope/*.py gapscope/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  configure_file(${source} ${package}/${name} COPYONLY)
endforeach()
