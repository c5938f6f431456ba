gapscope_layer(analyzers USES formats LIBRARIES deps::cereal deps::zlib)
