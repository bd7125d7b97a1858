#pragma once

#include "decant/frontends/openvino/layer.h"
#include "decant/frontends/openvino/topology.h"
#include "decant/ir/outline.h"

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

  /// The same for a part of a net, whose outline numbers the tensors as `Topology` does. Gives the
  /// value of each of the part's outputs.
  Exprs import(Region& region, const Part& part) const;

  /// Fails with one report of the part's layers, at any depth, that we cannot import.
  void check_supported(const Part& part) const;

  const Topology& topology() const { return topology_; }

 private:
  std::vector<const Topology::Entry*> layers_of(std::string_view type) const;
  Expr value_of(const Exprs& tensors, Topology::Source source) const;
  /// Fills in the tensors that are absent. Without a part, it imports all layers.
  void import_layers(Region& region, Exprs& tensors, const Part* part) const;
  Exprs import_layer(Region& region, const Topology::Entry& entry, Exprs inputs) const;

  Topology topology_;
  Weights& weights_;
};

}  // namespace decant::openvino
