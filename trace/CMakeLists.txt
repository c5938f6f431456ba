gapscope_layer(trace USES base LIBRARIES deps::pcre2 deps::robin_map deps::sqlite)
