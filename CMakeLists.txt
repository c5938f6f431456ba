cmake_minimum_required(VERSION 3.22)
project(gapscope VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "gapscope runs on x86-64 Linux only.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(GAPSCOPE_TESTS "Build the tests and benchmarks" OFF)
option(GAPSCOPE_VIEWER "Build the timeline viewer, if its libraries are there" ON)
option(GAPSCOPE_UNITY "Compile the files of each folder as one unit" ON)
option(GAPSCOPE_WERROR "Treat warnings as errors" OFF)
set(GAPSCOPE_SANITIZE "" CACHE STRING "Sanitizers to build with, as in address,undefined")

if(NOT GAPSCOPE_SANITIZE)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
endif()
include(cmake/Dependencies.cmake)
include(cmake/CudaHeaders.cmake)
include(cmake/Targets.cmake)

# The layers. Each may use only those before it; scripts/layers.py reads this list.
set(layers base trace collector frameworks formats analyzers render recorder process attach
           experiment check tryout workloads viewer python cli)
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()
if(NOT GAPSCOPE_SANITIZE)
  include(cmake/Install.cmake)
endif()

if(GAPSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
