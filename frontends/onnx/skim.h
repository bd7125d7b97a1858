#pragma once

#include <string>
#include <string_view>

#include "decant/ir/file.h"

namespace decant::onnx {

/// The `external_data` key under which a skimmed tensor says where the bytes of one of its fields
/// lie in the model's file. The entry's value is an InPlaceField, byte for byte.
inline constexpr std::string_view in_place_key = "decant.in_place";

struct InPlaceField {
  int64_t field_number;
  int64_t offset;
  int64_t size;
};

/// The file's ModelProto, serialized again without the large tensor payloads, which are never read:
/// generated parsers would copy them all. Throws if the file is not a whole protobuf message.
std::string skim_model(const File& file);

}  // namespace decant::onnx
