gapscope_library(gapscope_trace
  job_files.cpp
  json_text.cpp
  load.cpp
  temporary_file.cpp
  text.cpp
  export/model_rows.cpp
  export/output_file.cpp
  export/perfetto.cpp
  export/rows.cpp
  import/builder.cpp
  import/chrome_events.cpp
  import/chrome_json.cpp
  import/chrome_lanes.cpp
  import/exported.cpp
  import/input_file.cpp
  import/json_cursor.cpp
  import/json_record.cpp
  import/json_repair.cpp
  import/kineto_events.cpp
  import/nsys.cpp
  import/nsys_tables.cpp
  import/numbers.cpp
  import/nvtx_names.cpp
  import/python_frames.cpp
  import/python_stacks.cpp
  import/torch_names.cpp
  import/xla_events.cpp
  import/xplane.cpp
  model/collectives.cpp
  model/framework.cpp
  model/kernel_classes.cpp
  model/kernel_names.cpp
  model/operator_classes.cpp
  model/roles.cpp
  model/trace.cpp
  store/bulk_insert.cpp
  store/reader.cpp
  store/schema.cpp
  store/sqlite.cpp
  store/summaries.cpp
  store/writer.cpp)
target_link_libraries(gapscope_trace PUBLIC deps::sqlite deps::fmt)
target_link_libraries(gapscope_trace PRIVATE deps::json deps::protozero deps::rapidjson deps::zlib)
target_compile_definitions(gapscope_trace PRIVATE RAPIDJSON_SSE2)
set_source_files_properties(import/json_record.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
