gapscope_layer(workloads FOLDER harness USES experiment render LIBRARIES deps::toml)

# The catalog and the programs, laid out in the build tree as they are installed.
set(workloads_dir ${PROJECT_BINARY_DIR}/lib/gapscope/workloads)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} catalog.toml programs/*.*)
foreach(file IN LISTS files)
  configure_file(${file} ${workloads_dir}/${file} COPYONLY)
endforeach()

if(NOT GAPSCOPE_SANITIZE)
  add_subdirectory(native)
endif()
