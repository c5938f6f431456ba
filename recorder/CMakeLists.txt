gapscope_layer(recorder USES analyzers formats
               LIBRARIES deps::dwarf deps::elf deps::protozero deps::unwind)
