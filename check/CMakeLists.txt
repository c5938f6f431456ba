gapscope_layer(check USES recorder render workloads)
