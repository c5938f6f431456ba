gapscope_layer(tryout USES experiment render)

# The planner and what runs inside a trial, laid out in the build tree as they are installed.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
foreach(file IN LISTS files)
  configure_file(python/${file} ${PROJECT_BINARY_DIR}/lib/gapscope/tryout/${file} COPYONLY)
endforeach()
# An installation has its Python beside it, and the build tree is told of its own.
if(Python_EXECUTABLE AND NOT SKBUILD)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/lib/gapscope/tryout/interpreter
       CONTENT "${Python_EXECUTABLE}")
endif()
