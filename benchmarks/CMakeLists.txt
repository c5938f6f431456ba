find_package(benchmark REQUIRED)

function(gapscope_benchmark name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN} benchmark::benchmark_main)
endfunction()

gapscope_benchmark(spool_benchmark gapscope_spool_writer)
gapscope_benchmark(cupti_decode_benchmark gapscope_cupti_decoder ${CMAKE_DL_LIBS})

# It reports the worst frame, which Google Benchmark's means would hide.
if(TARGET gapscope_viewer_ui)
  add_executable(viewer_benchmark viewer_benchmark.cpp)
  target_link_libraries(viewer_benchmark PRIVATE gapscope_viewer_ui)
  target_compile_definitions(viewer_benchmark PRIVATE
    GAPSCOPE_FONT_FOLDER="${PROJECT_BINARY_DIR}/lib/gapscope/fonts")
endif()

add_executable(check_calibration check_calibration.cpp)
target_link_libraries(check_calibration PRIVATE gapscope_check)
target_compile_definitions(check_calibration PRIVATE
  GAPSCOPE_COLLECTOR="$<TARGET_FILE:gapscope_collector>"
  GAPSCOPE_PLANTED="${CMAKE_CURRENT_SOURCE_DIR}/planted_slowdowns.py")

add_executable(time_variants time_variants.cpp)
target_link_libraries(time_variants PRIVATE gapscope_experiment)

add_library(stress_program MODULE stress_program.cpp)
target_link_libraries(stress_program PRIVATE ${CMAKE_DL_LIBS})
