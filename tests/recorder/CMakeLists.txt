gapscope_test(recorder_tests
  SOURCES census_pace_test.cpp damaged_spool_test.cpp hlo_test.cpp machine_test.cpp memory_test.cpp
          naming_test.cpp pace_test.cpp retention_test.cpp spool_test.cpp stall_test.cpp
          window_plan_test.cpp xla_test.cpp
  LIBRARIES gapscope_experiment gapscope_render gapscope_memory_tracker spool_input deps::protozero)
