gapscope_layer(process USES trace)
