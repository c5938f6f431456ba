gapscope_test(framework_tests
  SOURCES frameworks_test.cpp gpu_peaks_test.cpp kernel_names_test.cpp
  LIBRARIES gapscope_frameworks)
