#pragma once

#include <string>

#include "decant/backends/openvino/weights_file.h"
#include "decant/passes/rewrite.h"

// IR v7, in which a layer has no op set and holds its own weights.

namespace decant::openvino {

namespace layer {
inline constexpr Attr<std::string> type{"type"};
/// The `data` element: names and values in turn.
inline constexpr Attr<Strings> data{"data"};
/// The names of the node's last inputs, which are constants and are written as blobs.
inline constexpr Attr<Strings> blobs{"blobs"};
}  // namespace layer

/// Any layer of IR v7. It also has a Parameter's attributes, which give the type of its output.
const OpDef& legacy_layer();

/// Rewrite ops without a layer in terms of those with one.
std::vector<Rule> v7_spelling_rules();

/// Leaves only Parameters, Results, legacy layers and their blobs. Fails, naming the node, on what
/// v7 cannot express. With `as_halves`, all weights become f16.
void lower_to_v7(Graph& graph, bool as_halves);

std::string legacy_xml_text(const Graph& graph, const WeightsFile& weights, bool as_halves);

}  // namespace decant::openvino
