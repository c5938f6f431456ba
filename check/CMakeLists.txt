gapscope_layer(check USES experiment render)
