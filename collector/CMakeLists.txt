include(${PROJECT_SOURCE_DIR}/cmake/EmbeddedPython.cmake)

add_library(gapscope_collector SHARED api.cpp exec.cpp preload.cpp)
# Each folder adds its own sources and scripts.
file(GLOB list_files CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS list_files)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

target_link_libraries(gapscope_collector PRIVATE ${CMAKE_DL_LIBS} pthread)
gapscope_link_runtime_statically(gapscope_collector)
# Bound at load, because the signal handler must never enter the dynamic linker. Every process
# of a run pays for each library and each segment that is mapped.
target_link_options(gapscope_collector PRIVATE
  -Wl,-z,defs,-z,now,-z,nodelete,-z,noseparate-code,--as-needed
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Only dead code of the C++ runtime calls these, for which the linker would still load libm.
target_link_options(gapscope_collector PRIVATE -Wl,--wrap=fegetround,--wrap=fesetround)
set_target_properties(gapscope_collector PROPERTIES
  OUTPUT_NAME gapscope
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gapscope
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
