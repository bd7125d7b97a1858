#pragma once

#include <pugixml.hpp>
#include <string>

#include "decant/ir/graph.h"

// The parts of IR's XML that all of its versions share.

namespace decant::openvino {

using Element = pugi::xml_node;

void put(Element element, std::string_view key, const std::string& text);
void put(Element element, const char* key, int64_t number);
/// The child of that name, added if there is none, so that no element is written empty.
Element child(Element parent, const char* name);
std::string text_of(const pugi::xml_document& document);

std::string precision_of(ElementType type);

/// By node id. Of the nodes that share a name, a port keeps it, or else the last: that one gives
/// the source node's result.
Strings layer_names(const Graph& graph);

}  // namespace decant::openvino
