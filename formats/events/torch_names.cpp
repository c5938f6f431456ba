#include "formats/events/torch_names.h"

#include <rapidjson/document.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/json_text.h"
#include "base/strings.h"
#include "formats/json/json_record.h"

namespace gapscope::formats {
namespace {

std::string torch_dtype(std::string_view type) {
  static const std::map<std::string_view, std::string_view> kNames = {
      {"float", "float32"},
      {"double", "float64"},
      {"c10::Half", "float16"},
      {"long int", "int64"},
      {"long", "int64"},
      {"long long", "int64"},
      {"__int64", "int64"},
      {"int", "int32"},
      {"short int", "int16"},
      {"short", "int16"},
      {"signed char", "int8"},
      {"unsigned char", "uint8"},
      {"short unsigned int", "uint16"},
      {"unsigned short", "uint16"},
      {"unsigned int", "uint32"},
      {"long unsigned int", "uint64"},
      {"unsigned long", "uint64"},
      {"bool", "bool"},
      {"c10::complex<c10::Half>", "complex32"},
      {"c10::complex<float>", "complex64"},
      {"c10::complex<double>", "complex128"}};
  if (type.starts_with("struct ")) type.remove_prefix(7);
  if (const auto found = kNames.find(type); found != kNames.end()) {
    return std::string(found->second);
  }
  // The rest are c10::BFloat16, c10::Float8_e4m3fn and the like, or not tensors.
  std::string name(type.starts_with("c10::") ? type.substr(5) : "");
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

bool is_torch_annotation(std::string_view name) {
  return starts_with_any(name, {"ProfilerStep", "Optimizer.", "enumerate(Data", "nccl:", "gloo:",
                                "DistributedDataParallel.", "FullyShardedDataParallel.", "## "});
}

std::string torch_dtypes(std::string_view type_list) {
  const std::string padded = std::string(type_list).append(RecordParser::kPaddingBytes, '\0');
  rapidjson::Document types;
  types.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag>(
      padded.data());
  if (types.HasParseError() || !types.IsArray() || types.Empty()) return "";
  std::string json;
  for (const rapidjson::Value& type : types.GetArray()) {
    json += json.empty() ? '[' : ',';
    append_quoted(json, type.IsString() ? torch_dtype(type.GetString()) : "");
  }
  return json + ']';
}

std::string compact_shapes(std::string_view text) {
  std::string json;
  size_t depth = 0;
  for (const char c : text) {
    if (c == ' ') continue;
    const char last = json.empty() ? ',' : json.back();
    const bool value_may_start = last == '[' || last == ',';
    const bool value_has_ended = is_digit(last) || last == ']';
    bool fits = false;
    if (c == '[') fits = value_may_start && ++depth < 8;
    if (c == ']') fits = (value_has_ended || last == '[') && depth-- > 0;
    if (c == ',') fits = value_has_ended;
    if (c == '-') fits = value_may_start && depth > 0;
    if (is_digit(c)) fits = last != ']' && depth > 0;
    if (!fits) return "";
    json += c;
    if (depth == 0) return json == "[]" ? "" : json;
  }
  return "";
}

Detail copy_detail_from_name(std::string_view name) {
  Detail detail;
  // An A is a CUDA array, which lives on the device.
  if (contains_any(name, {"HtoD", "HtoA", "H2D", "HostToDevice"})) {
    detail.direction = CopyDirection::HtoD;
  } else if (contains_any(name, {"DtoH", "AtoH", "D2H", "DeviceToHost"})) {
    detail.direction = CopyDirection::DtoH;
  } else if (contains_any(name, {"DtoD", "AtoA", "AtoD", "DtoA", "D2D", "DeviceToDevice"})) {
    detail.direction = CopyDirection::DtoD;
  } else if (contains_any(name, {"HtoH", "H2H", "HostToHost"})) {
    detail.direction = CopyDirection::HtoH;
  } else if (contains_any(name, {"PtoP", "P2P"})) {
    detail.direction = CopyDirection::PtoP;
  }
  if (contains(name, "Pinned")) detail.host_memory = HostMemory::pinned;
  if (contains(name, "Pageable")) detail.host_memory = HostMemory::pageable;
  return detail;
}

std::string_view without_api_version(std::string_view name) {
  const size_t at = name.rfind("_v");
  const bool has_version = at != std::string_view::npos && name.size() - at >= 6 &&
                           std::ranges::all_of(name.substr(at + 2), is_digit);
  return has_version ? name.substr(0, at) : name;
}

}  // namespace gapscope::formats
