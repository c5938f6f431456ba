gapscope_layer(base LIBRARIES deps::boost deps::fmt deps::json deps::rapidjson deps::utfcpp)
