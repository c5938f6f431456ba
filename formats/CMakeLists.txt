set_source_files_properties(json/json_record.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>
                            SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
gapscope_layer(formats USES frameworks LIBRARIES deps::protozero deps::rapidjson deps::zlib)
target_compile_definitions(gapscope_formats PRIVATE RAPIDJSON_SSE2)
