gapscope_layer(frameworks USES trace)
