target_sources(gapscope_collector PRIVATE probe.cpp texts.cpp)
target_link_libraries(gapscope_collector PRIVATE deps::cuda_headers)
