# The spool's writing side stands alone, so that tests and benchmarks can use the real one.
gapscope_library(gapscope_spool_writer ${PROJECT_SOURCE_DIR}/trace/spool/spool_file.cpp stream.cpp)
target_link_libraries(gapscope_collector PRIVATE gapscope_spool_writer)

target_sources(gapscope_collector PRIVATE
  events.cpp
  import_slots.cpp
  monitor.cpp
  recorder_launch.cpp
  scopes.cpp
  session.cpp
  settings.cpp
  start_up_cost.cpp
  stop_detector.cpp
  threads.cpp)
