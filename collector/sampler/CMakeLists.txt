target_sources(gapscope_collector PRIVATE
  cpu_timer.cpp
  new_threads.cpp
  probe.cpp
  sample.cpp
  thread_watcher.cpp)
