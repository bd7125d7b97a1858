// If, Loop and TensorIterator. A body's parameters take the types of what they are given, as they
// do in OpenVINO, whatever the file declares.

#include <algorithm>
#include <map>

#include "decant/frontends/openvino/graph_reader.h"
#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/flow.h"

namespace decant::openvino {
namespace {

using Element = pugi::xml_node;
using enum ElementType;

/// A body with the map that ties its ports to the layer's.
class MappedBody {
 public:
  MappedBody(Layer& layer, const std::string& prefix)
      : layer_(layer),
        map_(layer.element.child((prefix + "port_map").c_str())),
        reader_(layer.element.child((prefix + "body").c_str()), layer.weights) {}

  /// The map's entries for the body's parameters, in the parameters' order.
  std::vector<Element> inputs() const {
    std::vector<Element> entries;
    for (const Topology::Entry* parameter : reader_.parameters()) {
      entries.push_back(map_.find_child([&](Element entry) {
        return std::string_view(entry.name()) == "input" && inner_id(entry) == parameter->id;
      }));
      require(entries.back(), "nothing feeds {} of its body", describe(parameter->element));
    }
    return entries;
  }

  /// The map's entries for the layer's outputs, in the outputs' order.
  std::vector<Element> outputs() const {
    std::map<int64_t, Element> by_port;
    for (const Element entry : map_.children("output")) {
      if (outer_port(entry) >= 0) by_port.emplace(outer_port(entry), entry);
    }
    std::vector<Element> entries;
    for (const auto& [port, entry] : by_port) {
      entries.push_back(entry);
    }
    return entries;
  }

  Element with_purpose(const char* direction, const char* purpose) const {
    return map_.find_child_by_attribute(direction, "purpose", purpose);
  }

  Expr outer_value(Element input) const { return layer_.input(outer_port(input)); }
  ValueType declared_type(size_t parameter) const {
    return GraphReader::declared_type(*reader_.parameters()[parameter]);
  }

  /// The values of the body's Result layers, by id.
  using Results = std::map<int64_t, Expr>;
  Results import(Region& region, const Exprs& arguments) const {
    const Exprs values = reader_.import(region, arguments);
    Results results;
    for (const Topology::Entry* result : reader_.results()) {
      results.emplace(result->id, values[results.size()]);
    }
    return results;
  }

  static Expr result(const Results& results, int64_t id) {
    require(results.contains(id), "its body has no Result with the id {}", id);
    return results.at(id);
  }
  static int64_t inner_id(Element entry) { return integer_attribute(entry, "internal_layer_id"); }
  static int64_t outer_port(Element entry) { return integer_attribute(entry, "external_port_id"); }

 private:
  Layer& layer_;
  Element map_;
  GraphReader reader_;
};

Exprs import_if(Layer& layer) {
  const auto branch_named = [&](const char* prefix) {
    return [&layer, prefix](Region& region) {
      const MappedBody body(layer, prefix);
      Exprs arguments;
      for (const Element input : body.inputs()) {
        arguments.push_back(body.outer_value(input));
      }
      const MappedBody::Results results = body.import(region, arguments);
      Exprs outputs;
      for (const Element output : body.outputs()) {
        outputs.push_back(MappedBody::result(results, MappedBody::inner_id(output)));
      }
      return outputs;
    };
  };
  return choose(layer.region, layer.input(0), branch_named("then_"), branch_named("else_"));
}

/// How a port map's entry cuts an input into parts, or joins an output from them.
struct Parts {
  explicit Parts(Element entry)
      : axis(integer_attribute(entry, "axis")), size(entry.attribute("part_size").as_llong(1)) {
    const int64_t stride = entry.attribute("stride").as_llong(1);
    const int64_t start = entry.attribute("start").as_llong(0);
    const int64_t end = entry.attribute("end").as_llong(-1);
    is_reversed = stride < 0;
    const bool is_whole = is_reversed ? start == -1 && end == 0 : start == 0 && end == -1;
    require(size > 0 && (stride == size || stride == -size) && is_whole,
            "only a whole axis can be walked, found start={} end={} stride={} part_size={}", start,
            end, stride, size);
  }

  Expr count_in(Expr whole) const { return size_of(whole, axis) / size; }

  Expr cut(Expr whole, Expr iteration) const {
    const Expr index = is_reversed ? count_in(whole) - 1 - iteration : iteration;
    return gather(whole, index * size + arange(iteration.region().integer(size)), axis);
  }

  Expr join(Expr stacked) const {
    const int64_t joined = normalize_axis(axis, stacked.rank() - 1);
    const Expr parts = move_axis(is_reversed ? flip(stacked, 0) : stacked, 0, joined);
    return reshape(parts,
                   {sizes_of(parts, 0, joined), product_of(sizes_of(parts, joined, joined + 2)),
                    sizes_of(parts, joined + 2)});
  }

  int64_t axis;
  int64_t size;
  bool is_reversed;
};

class LoopImporter {
 public:
  explicit LoopImporter(Layer& layer)
      : layer_(layer), body_(layer, ""), inputs_(body_.inputs()), outputs_(body_.outputs()) {
    std::map<int64_t, int64_t> sources;
    for (const Element edge : layer.element.child("back_edges").children("edge")) {
      sources[integer_attribute(edge, "to-layer")] = integer_attribute(edge, "from-layer");
    }
    for (const Element input : inputs_) {
      const auto source = sources.find(MappedBody::inner_id(input));
      if (source == sources.end()) continue;
      carried_inputs_.push_back(input);
      carried_results_.push_back(source->second);
    }
  }

  /// A TensorIterator has neither of the two; its sliced inputs end it.
  Exprs import(Expr trip_count, Expr condition) {
    Exprs initial;
    for (const Element input : inputs_) {
      if (std::ranges::count(carried_inputs_, input) > 0)
        initial.push_back(body_.outer_value(input));
      if (!input.attribute("axis")) continue;
      const Expr parts = Parts(input).count_in(body_.outer_value(input));
      trip_count = trip_count ? where(trip_count < 0, parts, minimum(trip_count, parts)) : parts;
    }
    require(static_cast<bool>(trip_count), "nothing tells how often to run its body");
    const Exprs results = loop(
        layer_.region, trip_count, condition ? condition : layer_.region.scalar(1, boolean),
        initial, [&](Expr iteration, const Exprs& carried) { return step(iteration, carried); });

    Exprs outputs;
    auto scan = results.begin() + std::ssize(initial);
    for (const Element output : outputs_) {
      if (const std::optional<size_t> position = carried_position(output)) {
        outputs.push_back(results[*position]);
      } else {
        outputs.push_back(output.attribute("axis") ? Parts(output).join(*scan)
                                                   : gather(*scan, -1, 0));
        ++scan;
      }
    }
    return outputs;
  }

 private:
  /// Nothing for an output that has to be collected from every iteration.
  std::optional<size_t> carried_position(Element output) const {
    const auto found = std::ranges::find(carried_results_, MappedBody::inner_id(output));
    if (output.attribute("axis") || found == carried_results_.end()) return std::nullopt;
    return found - carried_results_.begin();
  }

  Expr argument(size_t parameter, Expr iteration, const Exprs& carried) const {
    const Element input = inputs_[parameter];
    if (input == body_.with_purpose("input", "current_iteration")) {
      const ValueType type = body_.declared_type(parameter);
      const bool is_vector = type.shape.has_rank() && type.shape.rank() == 1;
      return cast(is_vector ? unsqueeze(iteration, {0}) : iteration, type.element);
    }
    const auto found = std::ranges::find(carried_inputs_, input);
    if (found != carried_inputs_.end()) return carried[found - carried_inputs_.begin()];
    const Expr outer = body_.outer_value(input);
    return input.attribute("axis") ? Parts(input).cut(outer, iteration) : outer;
  }

  Exprs step(Expr iteration, const Exprs& carried) const {
    Region& region = iteration.region();
    Exprs arguments;
    for (size_t parameter = 0; parameter < inputs_.size(); ++parameter) {
      arguments.push_back(argument(parameter, iteration, carried));
    }
    const MappedBody::Results results = body_.import(region, arguments);
    const auto value_of = [&](Element output) {
      return MappedBody::result(results, MappedBody::inner_id(output));
    };
    const Element condition = body_.with_purpose("output", "execution_condition");
    Exprs next{condition ? as_scalar(value_of(condition)) : region.scalar(1, boolean)};
    for (const int64_t id : carried_results_) {
      next.push_back(MappedBody::result(results, id));
    }
    for (const Element output : outputs_) {
      if (!carried_position(output)) next.push_back(value_of(output));
    }
    return next;
  }

  Layer& layer_;
  MappedBody body_;
  std::vector<Element> inputs_;
  std::vector<Element> outputs_;
  std::vector<Element> carried_inputs_;
  Ints carried_results_;  ///< The id of the Result that feeds each of those.
};

Exprs import_loop(Layer& layer) {
  return LoopImporter(layer).import(cast(layer.input(0), i64), layer.input(1));
}

}  // namespace

Importers body_importers() {
  return {
      {"If", import_if, 8},
      {"Loop", import_loop, 5},
      {"TensorIterator", [](Layer& layer) { return LoopImporter(layer).import({}, {}); }},
  };
}

}  // namespace decant::openvino
