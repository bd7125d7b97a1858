#pragma once

// Generated parsers copy every byte of a message. Skimming leaves the weights in the file.

#include <span>
#include <string>
#include <string_view>

#include "decant/ir/file.h"

namespace decant::protobuf {

/// Where the bytes of a field lie in the file.
struct InPlaceField {
  int64_t field_number;
  int64_t offset;
  int64_t size;
};

/// The kind of a field whose bytes stay where they are.
inline constexpr int payload = -1;
/// The kind of a field that is left out.
inline constexpr int unread = -2;

/// One field on the way to a payload. A format numbers the kinds of its messages, with 0 for that
/// of the whole file.
struct Step {
  int parent;
  int field_number;
  int child;
};

struct SkimPlan {
  /// "an ONNX model"
  std::string_view format;
  std::string_view advice_if_large;
  std::span<const Step> steps;
  /// Serialized fields that tell a payload's owner where it is.
  std::string (*refer_to)(const InPlaceField&);
};

/// The file's message, serialized again without the large payloads, which are never read. Fails if
/// the file is not a whole message.
std::string skim(const File& file, const SkimPlan& plan);

}  // namespace decant::protobuf
