gapscope_test(trace_tests
  SOURCES code_owner_test.cpp hardware_test.cpp
          job_place_test.cpp secrets_test.cpp store_properties_test.cpp store_test.cpp
  LIBRARIES gapscope_formats)
