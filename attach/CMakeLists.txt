gapscope_layer(attach USES process recorder)
