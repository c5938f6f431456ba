gapscope_layer(analyzers USES formats LIBRARIES deps::zlib)
