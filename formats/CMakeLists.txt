gapscope_layer(formats USES frameworks LIBRARIES deps::protozero deps::rapidjson deps::zlib)
target_compile_definitions(gapscope_formats PRIVATE RAPIDJSON_SSE2)
set_source_files_properties(json/json_record.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
