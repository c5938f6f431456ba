gapscope_test(check_tests
  SOURCES check_test.cpp experiment_test.cpp memory_gate_test.cpp
  LIBRARIES gapscope_check)
# gtest's EXPECT_NEAR takes doubles.
target_compile_options(check_tests PRIVATE -Wno-conversion)
