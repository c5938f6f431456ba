find_package(GTest REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)

# Tests take far longer to optimise than to run, so they have a precompiled header of their own.
add_library(gapscope_precompiled_for_tests OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_compile_options(gapscope_precompiled_for_tests PRIVATE -O0)
target_link_libraries(gapscope_precompiled_for_tests 
                      PRIVATE deps::fmt deps::robin_map GTest::gmock)
target_precompile_headers(gapscope_precompiled_for_tests PRIVATE ${gapscope_common_headers} <gmock/gmock.h>)

function(gapscope_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "OWN_FLAGS" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name})
  target_compile_options(${name} PRIVATE -O0)
  if(NOT test_OWN_FLAGS)
    target_precompile_headers(${name} REUSE_FROM gapscope_precompiled_for_tests)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(analyzers)
add_subdirectory(bench)
add_subdirectory(check)
add_subdirectory(collector)
add_subdirectory(cuda)
add_subdirectory(frameworks)
add_subdirectory(recorder)
add_subdirectory(trace)
add_subdirectory(viewer)
add_subdirectory(fuzz)
