file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(gapscope ${sources})
target_link_libraries(gapscope PRIVATE gapscope_attach gapscope_check gapscope_overview gapscope_tryout
                      gapscope_workloads deps::cli11 deps::curses)
gapscope_compile_quickly(gapscope)
gapscope_link_runtime_statically(gapscope)
# The build tree has the layout of an installation, in which each part finds the others.
set_target_properties(gapscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(gapscope gapscope_collector)

# The pages that `explain` prints.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/fixes/*.md)
list(FILTER pages EXCLUDE REGEX "/index.md$")
foreach(page IN LISTS pages)
  cmake_path(GET page FILENAME name)
  configure_file(${page} ${PROJECT_BINARY_DIR}/lib/gapscope/fixes/${name} COPYONLY)
endforeach()
