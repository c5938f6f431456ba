gapscope_test(viewer_tests
  SOURCES flame_view_test.cpp layout_test.cpp memory_test.cpp overview_test.cpp phases_test.cpp
          scopes_test.cpp session_test.cpp
  LIBRARIES gapscope_viewer_model)
# gtest's EXPECT_NEAR takes doubles.
target_compile_options(viewer_tests PRIVATE -Wno-conversion)

if(TARGET gapscope-viewer)
  add_executable(drop_file drop_file.cpp)
  target_link_libraries(drop_file PRIVATE X11)
endif()
