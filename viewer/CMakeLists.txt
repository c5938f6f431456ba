# What `run` and `import` store for the viewer, which they do even where it is not built.
gapscope_layer(overview FOLDER overview USES render)

gapscope_layer(viewer_model FOLDER model USES formats overview)
set_target_properties(gapscope_viewer_model PROPERTIES EXCLUDE_FROM_ALL ON)

include(Libraries.cmake)
if(NOT TARGET deps::imgui)
  return()
endif()

gapscope_layer(viewer_ui FOLDER ui USES viewer_model LIBRARIES deps::imgui)

file(GLOB sources CONFIGURE_DEPENDS window/*.cpp)
add_executable(gapscope-viewer ${sources})
gapscope_compile_quickly(gapscope-viewer)
gapscope_link_runtime_statically(gapscope-viewer)
target_link_libraries(gapscope-viewer PRIVATE gapscope_viewer_ui ${glfw_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(gapscope-viewer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gapscope)
foreach(font IN LISTS viewer_fonts)
  cmake_path(GET font FILENAME name)
  configure_file(${font} ${PROJECT_BINARY_DIR}/lib/gapscope/fonts/${name} COPYONLY)
endforeach()
