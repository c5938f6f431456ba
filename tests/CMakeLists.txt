find_package(GTest REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)

function(gapscope_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name})
  # Tests take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(analyzers)
add_subdirectory(bench)
add_subdirectory(collector)
add_subdirectory(cuda)
add_subdirectory(recorder)
add_subdirectory(trace)
add_subdirectory(viewer)
add_subdirectory(fuzz)
