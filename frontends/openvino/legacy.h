#pragma once

#include "decant/frontends/openvino/importers.h"

// IR up to version 7, in which a layer has no op set and holds its own weights.

namespace decant::openvino {

/// The `version` that `modernize_frame` gives such a layer.
inline constexpr std::string_view legacy_opset = "legacy";

/// Rewrites the document so that all but its layers' meaning is as in later versions: inputs become
/// Parameters, unread ports get Results, and the oldest spellings of attributes go.
void modernize_frame(pugi::xml_node net);

/// Empty if we cannot import that type.
ImportFunction find_legacy_importer(std::string_view type);

/// The sizes that the file states for one of a layer's ports. `side` is "input" or "output".
Ints port_dims(pugi::xml_node layer, const char* side, size_t position = 0);

}  // namespace decant::openvino
