# The decoder stands alone, so that tests and benchmarks can give it recorded buffers.
gapscope_library(gapscope_cupti_decoder activity_decoder.cpp withheld_buffers.cpp)
target_link_libraries(gapscope_cupti_decoder PUBLIC gapscope_spool_writer deps::cuda_headers)
target_link_libraries(gapscope_collector PRIVATE gapscope_cupti_decoder)

target_sources(gapscope_collector PRIVATE
  buffer_pool.cpp
  call_sites.cpp
  flusher.cpp
  handover.cpp
  injection.cpp
  library.cpp
  options.cpp
  probe.cpp
  stack_keys.cpp
  tracing.cpp)
gapscope_embed_python(gapscope_collector triton.profiler _gapscope_proton.py)
