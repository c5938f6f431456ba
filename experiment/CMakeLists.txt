gapscope_layer(experiment USES process recorder)
