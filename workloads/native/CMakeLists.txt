find_package(benchmark QUIET)
find_package(Eigen3 3.4 QUIET NO_MODULE)
if(NOT benchmark_FOUND OR NOT Eigen3_FOUND)
  message(WARNING "The C++ floors of `gapscope bench` are left out. To have them, run:\n"
                  "  sudo apt-get install libbenchmark-dev libeigen3-dev\n")
  return()
endif()

# A floor must use the widest vectors there are, yet a wheel must run anywhere. So there is a
# library for each level of x86-64, in the folders from which glibc's loader picks the best.
function(gapscope_floors name level folder)
  add_library(${name} SHARED hmc.cpp mlp.cpp)
  target_link_libraries(${name} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${name} PRIVATE EIGEN_NO_IO)
  target_compile_options(${name} PRIVATE -O3 -march=${level} -fno-math-errno -fno-trapping-math)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns wrongly of its own AVX-512 header, and of Eigen's loops over a fixed size.
    target_compile_options(${name} PRIVATE -Wno-maybe-uninitialized -Wno-uninitialized
                                           -Wno-aggressive-loop-optimizations)
  endif()
  gapscope_compile_by_folder(${name})
  gapscope_link_runtime_statically(${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME floors
                        LIBRARY_OUTPUT_DIRECTORY ${workloads_dir}/native/${folder})
endfunction()

add_executable(gapscope_floor main.cpp)
set_target_properties(gapscope_floor PROPERTIES OUTPUT_NAME floor
                      RUNTIME_OUTPUT_DIRECTORY ${workloads_dir}/native)
gapscope_floors(gapscope_floors x86-64 "")
foreach(level x86-64-v3 x86-64-v4)
  gapscope_floors(gapscope_floors_${level} ${level} glibc-hwcaps/${level})
  add_dependencies(gapscope_floor gapscope_floors_${level})
endforeach()
target_link_libraries(gapscope_floor PRIVATE gapscope_floors benchmark::benchmark deps::cli11
                                             deps::json Eigen3::Eigen ${CMAKE_DL_LIBS})
gapscope_link_runtime_statically(gapscope_floor)
# It only parses options and calls the library, and is slow to optimize.
target_compile_options(gapscope_floor PRIVATE -O1)
