# libFuzzer needs clang. tests/fuzz/run configures this and runs the targets.
foreach(name load_fuzzer names_fuzzer spool_fuzzer)
  if(GAPSCOPE_SANITIZE MATCHES "fuzzer")
    add_executable(${name} ${name}.cpp)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.cpp)  # still compiled, so that it cannot rot
  endif()
  target_link_libraries(${name} PRIVATE gapscope_formats)
endforeach()

gapscope_library(spool_input spool_input.cpp)
target_link_libraries(spool_input PRIVATE gapscope_recorder deps::protozero)
target_compile_options(spool_input PRIVATE -O0)
target_link_libraries(spool_fuzzer PRIVATE spool_input)

add_executable(write_fuzz_seeds EXCLUDE_FROM_ALL write_seeds.cpp)
target_link_libraries(write_fuzz_seeds PRIVATE spool_input trace_samples)
