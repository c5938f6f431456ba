add_library(trace_samples STATIC samples.cpp)
target_link_libraries(trace_samples PUBLIC gapscope_formats GTest::gmock PRIVATE deps::protozero deps::zlib)

gapscope_test(import_tests
  SOURCES bad_input_test.cpp export_test.cpp import_test.cpp memory_test.cpp recordings_test.cpp
          speedscope_test.cpp
  LIBRARIES trace_samples deps::json)
