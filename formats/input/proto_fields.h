// Walks a protocol buffer without its schema. Damage throws protozero::exception.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace gapscope::formats {

/// A field's value: `bytes` if it has a length, `number` if it is a varint.
struct ProtoValue {
  uint32_t field = 0;
  int64_t number = 0;
  std::string_view bytes;
};

/// Unlike a typed read, this accepts any wire type under any field number.
template <typename Visit>
void for_fields(std::string_view message, const Visit& visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    ProtoValue value{reader.tag()};
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      value.number = reader.get_int64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      value.bytes = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    visit(value);
  }
}

inline ProtoValue find_field(std::string_view message, uint32_t field) {
  ProtoValue found;
  for_fields(message,
             [&](const ProtoValue& value) { found = value.field == field ? value : found; });
  return found;
}

}  // namespace gapscope::formats
