# It instantiates templates by name, which must come before their first use.
set_source_files_properties(fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
gapscope_layer(base LIBRARIES deps::boost deps::fmt deps::json deps::rapidjson deps::utfcpp)
