# The counting stands alone, so that tests can use the real one.
gapscope_library(gapscope_memory_tracker pool.cpp tracker.cpp)
target_link_libraries(gapscope_memory_tracker PUBLIC gapscope_spool_writer deps::robin_map)
target_link_libraries(gapscope_collector PRIVATE gapscope_memory_tracker)

target_sources(gapscope_collector PRIVATE native_module.cpp probe.cpp)
gapscope_embed_python(gapscope_collector * _gapscope_failures.py)
