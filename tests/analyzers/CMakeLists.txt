gapscope_test(analyzer_tests
  SOURCES advice_test.cpp savings_test.cpp
          compiles_test.cpp device_test.cpp device_window_test.cpp diff_test.cpp
          diff_basis_test.cpp diff_memory_test.cpp findings_test.cpp host_test.cpp
          known_calls_test.cpp memory_plot_test.cpp
          job_test.cpp phases_test.cpp services_test.cpp pool_test.cpp properties_test.cpp render_test.cpp
          replay_test.cpp stored_summary_test.cpp fields_test.cpp flame_test.cpp
          efficiency_test.cpp memory_test.cpp needless_work_test.cpp sample_rows_test.cpp
  LIBRARIES gapscope_recorder gapscope_render)
target_compile_definitions(analyzer_tests PRIVATE
  STORED_SUMMARY="${CMAKE_CURRENT_SOURCE_DIR}/summaries/every_key.json")
# gtest's EXPECT_NEAR takes doubles.
target_compile_options(analyzer_tests PRIVATE -Wno-conversion)
