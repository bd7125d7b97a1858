#pragma once

#include <functional>
#include <pugixml.hpp>

#include "decant/ir/graph.h"

namespace decant::openvino {

/// The layer ids that a body's ports were given.
struct BodyIds {
  Ints parameters;
  Ints results;
};
using WriteBody = std::function<BodyIds(pugi::xml_node element, const Graph& body)>;

/// Writes the bodies of an If or a Loop, with the maps that tie their ports to the layer's.
void write_bodies(pugi::xml_node layer, const Node& node, const WriteBody& write_body);

}  // namespace decant::openvino
