gapscope_layer(render USES analyzers)
