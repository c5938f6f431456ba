if(GAPSCOPE_SANITIZE)
  return()
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_HINT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG HINTS ${pybind11_HINT})
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "The Python package needs pybind11. Run:\n"
                      "  ${Python_EXECUTABLE} -m pip install pybind11\n")
endif()

# Under site-packages even in the build tree, so that its frames are not taken for the user's.
set(package ${PROJECT_BINARY_DIR}/lib/site-packages/gapscope)

file(GLOB bindings CONFIGURE_DEPENDS native/*.cpp)
pybind11_add_module(_native NO_EXTRAS ${bindings})
target_link_libraries(_native PRIVATE gapscope_formats gapscope_render ${CMAKE_DL_LIBS})
gapscope_compile_quickly(_native)
gapscope_link_runtime_statically(_native)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB sources CONFIGURE_DEPENDS gapscope/*.py gapscope/*.pyi gapscope/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  configure_file(${source} ${package}/${name} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _native DESTINATION gapscope)
endif()
