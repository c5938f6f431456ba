gapscope_library(gapscope_recorder
  decode/arguments.cpp
  decode/cuda_clock.cpp
  decode/cuda_decoder.cpp
  decode/cuda_sites.cpp
  decode/cuda_streams.cpp
  decode/debug_lines.cpp
  decode/line_table.cpp
  decode/process_decoder.cpp
  decode/python_frames.cpp
  decode/sample_namer.cpp
  decode/source_files.cpp
  decode/tensor_links.cpp
  launch.cpp
  native/address_space.cpp
  native/elf_file.cpp
  native/native_meaning.cpp
  native/xla_meaning.cpp
  recorder.cpp
  spool_folder.cpp
  spool_reader.cpp
  xla/executor_timeline.cpp
  xla/hlo_program.cpp
  xla/thunks.cpp
  xla/xla_decoder.cpp)
target_link_libraries(gapscope_recorder PUBLIC gapscope_trace deps::dwarf deps::elf deps::unwind)
target_link_libraries(gapscope_recorder PRIVATE deps::protozero)
