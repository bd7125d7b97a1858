#pragma once

#include <pugixml.hpp>
#include <string>
#include <vector>

#include "decant/ir/attributes.h"

namespace decant::openvino {

/// The layers of a net or a body, and how they connect.
struct Topology {
  /// An output of a layer, both by position.
  struct Source {
    size_t layer;
    size_t output;
  };

  struct Entry {
    pugi::xml_node element;
    std::string type;  ///< In lower case.
    int64_t id;
    std::vector<Source> inputs;
    size_t first_tensor;
    size_t output_count;
  };

  /// `parent` holds `layers` and `edges`. Fails on a missing or a doubled edge, and on a cycle.
  explicit Topology(pugi::xml_node parent);

  /// The outputs of all layers are numbered in the order of the document.
  size_t tensor_of(Source source) const {
    return layers[source.layer].first_tensor + source.output;
  }

  size_t tensor_count = 0;
  /// In the order of the document.
  std::vector<Entry> layers;
  /// The positions of the layers that a Result or an Assign needs, inputs first.
  std::vector<size_t> order;
};

/// "layer 'conv1' (Convolution)"
std::string describe(pugi::xml_node layer);
/// An attribute that must be there, and be a whole number.
int64_t integer_attribute(pugi::xml_node element, const char* name);
/// A list of tensor names, in which `\,` is a comma.
Strings parse_names(std::string_view list);

}  // namespace decant::openvino
