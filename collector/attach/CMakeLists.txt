target_sources(gapscope_collector PRIVATE probe.cpp python_threads.cpp)
