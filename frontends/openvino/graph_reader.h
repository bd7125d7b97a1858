#pragma once

#include "decant/frontends/openvino/layer.h"
#include "decant/frontends/openvino/topology.h"

namespace decant::openvino {

/// Imports the layers of a net or a body into a graph.
class GraphReader {
 public:
  GraphReader(pugi::xml_node parent, Weights& weights) : topology_(parent), weights_(weights) {}

  /// The Parameter and the Result layers, in the order of the document.
  std::vector<const Topology::Entry*> parameters() const { return layers_of("parameter"); }
  std::vector<const Topology::Entry*> results() const { return layers_of("result"); }
  static ValueType declared_type(const Topology::Entry& parameter);

  /// Takes a value for each of `parameters()`, and gives the value of each of `results()`. It may
  /// be called for several regions.
  Exprs import(Region& region, const Exprs& parameter_values) const;

  const Topology& topology() const { return topology_; }

 private:
  std::vector<const Topology::Entry*> layers_of(std::string_view type) const;
  Exprs import_layer(Region& region, const Topology::Entry& entry, Exprs inputs) const;

  Topology topology_;
  Weights& weights_;
};

/// Fails with one report of all layers, at any depth, that we cannot import.
void check_supported(pugi::xml_node net);

/// What Decant keeps of the `rt_info` of a layer or a port.
Metadata read_marks(pugi::xml_node owner);

}  // namespace decant::openvino
