add_executable(gapscope bench.cpp check.cpp doctor.cpp main.cpp program.cpp run.cpp sql.cpp terminal.cpp trace_files.cpp
                        view.cpp)
target_link_libraries(gapscope PRIVATE gapscope_analyzers gapscope_check gapscope_harness gapscope_recorder
                                       deps::cli11 deps::json)
gapscope_link_runtime_statically(gapscope)
# The build tree has the layout of an installation, in which each part finds the others.
set_target_properties(gapscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(gapscope gapscope_collector)
