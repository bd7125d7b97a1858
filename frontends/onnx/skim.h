#pragma once

#include "decant/frontends/protobuf/skim.h"

namespace decant::onnx {

using protobuf::InPlaceField;

/// The `external_data` key under which a skimmed tensor says where the bytes of one of its fields
/// lie in the model's file. The entry's value is an InPlaceField, byte for byte.
inline constexpr std::string_view in_place_key = "decant.in_place";

/// The file's ModelProto, serialized again without the large tensor payloads.
std::string skim_model(const File& file);

}  // namespace decant::onnx
