target_sources(gapscope_collector PRIVATE
  code_objects.cpp
  frames.cpp
  matrix_products.cpp
  probe.cpp)
