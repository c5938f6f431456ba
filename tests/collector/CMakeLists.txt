# ThreadSanitizer cannot be combined with the others. Only the files with shared state are compiled
# for it; the rest of the collector is linked as it is.
if(GAPSCOPE_SANITIZE)
  return()
endif()
set(shared_state core/events core/monitor core/session core/stream core/threads
                 cupti/buffer_pool sampler/cpu_timer sampler/probe sampler/sample
                 sampler/thread_watcher)
list(JOIN shared_state "|" replaced)
list(TRANSFORM shared_state REPLACE ".+" "${PROJECT_SOURCE_DIR}/collector/\\0.cpp")
gapscope_test(concurrency_tests OWN_FLAGS
  SOURCES concurrency_test.cpp ${shared_state} ${PROJECT_SOURCE_DIR}/trace/spool/spool_file.cpp
          ${PROJECT_SOURCE_DIR}/recorder/spool/reader.cpp
  LIBRARIES "$<FILTER:$<TARGET_OBJECTS:gapscope_collector>,EXCLUDE,/(${replaced}|preload)[.]>"
            gapscope_cupti_decoder gapscope_memory_tracker ${CMAKE_DL_LIBS})
add_dependencies(concurrency_tests gapscope_collector)
target_compile_options(concurrency_tests PRIVATE -fsanitize=thread -g1 -Wno-tsan)
target_link_options(concurrency_tests PRIVATE -fsanitize=thread -Wl,--wrap=mmap,--wrap=munmap)
