#include "decant/python/pickling.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/ops/io.h"

namespace decant::python {
namespace {

namespace py = pybind11;

/// A node's position in its graph, and one of its outputs.
using Link = std::pair<size_t, size_t>;

/// The elements are bytes, a list of bytes for strings, or a list of tensors for a sequence.
py::object tensor_state(const Tensor& tensor) {
  const std::string type = concat("{}", tensor.type());
  if (!is_object(tensor.type())) {
    return py::make_tuple(type, tensor.dims(), py::bytes(tensor.data<char>(), tensor.byte_size()));
  }
  py::list items;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.type() == ElementType::string) {
      items.append(py::bytes(tensor.data<std::string>()[i]));
    } else {
      items.append(tensor_state(tensor.data<Tensor>()[i]));
    }
  }
  return py::make_tuple(type, tensor.dims(), items);
}

Tensor tensor_from(py::handle state) {
  const auto [type, dims, elements] = state.cast<std::tuple<std::string, Ints, py::sequence>>();
  Tensor tensor(parse_element_type(type), dims);
  const size_t length = is_object(tensor.type()) ? tensor.size() : tensor.byte_size();
  require(elements.size() == length, "the data does not suit a constant of shape {}", dims);
  if (!is_object(tensor.type())) {
    std::ranges::copy(elements.cast<std::string_view>(), tensor.data<char>());
    return tensor;
  }
  for (size_t i = 0; i < length; ++i) {
    if (tensor.type() == ElementType::string) {
      tensor.data<std::string>()[i] = elements[i].cast<std::string>();
    } else {
      tensor.data<Tensor>()[i] = tensor_from(elements[i]);
    }
  }
  return tensor;
}

class Pickler {
 public:
  py::object state_of(const Graph& graph) {
    py::list nodes;
    std::vector<size_t> positions(graph.id_limit());
    for (const Node& node : graph.nodes()) {
      if (node.is(ops::Result)) continue;
      positions[node.id()] = nodes.size();
      nodes.append(node_state(node, positions));
    }
    for (const Node* result : graph.results()) {
      nodes.append(node_state(*result, positions));
    }
    py::list parameters;
    for (const Node* parameter : graph.parameters()) {
      parameters.append(positions[parameter->id()]);
    }
    return py::make_tuple(graph.name, graph.metadata, nodes, parameters);
  }

 private:
  py::tuple node_state(const Node& node, const std::vector<size_t>& positions) {
    std::vector<Link> inputs;
    for (const Value* input : node.inputs()) {
      inputs.emplace_back(positions[input->producer()->id()], input->index());
    }
    py::list attributes;
    for (const Attribute& attribute : node.attrs()) {
      attributes.append(
          std::visit([&](const auto& typed) { return state_of(typed); }, attribute.value));
    }
    py::list names;
    for (const Value* output : node.outputs()) {
      names.append(output->names);
    }
    return py::make_tuple(node.op().name, inputs, attributes, node.name, node.aliases,
                          node.metadata, names);
  }

  template <class Plain>
  static py::object state_of(const Plain& value) {
    return py::cast(value);
  }
  static py::object state_of(ElementType type) { return py::str(concat("{}", type)); }
  static py::object state_of(const Constant& constant) { return tensor_state(constant.load()); }
  py::object state_of(const Body& body) { return state_of(*body); }

  /// Equal dynamic sizes get the same number, so that they stay equal.
  py::object state_of(const Shape& shape) {
    if (!shape.has_rank()) return py::none();
    py::list dims;
    for (const Dim& dim : shape.dims()) {
      if (dim.is_static()) {
        dims.append(dim.value());
        continue;
      }
      const size_t number = std::ranges::find(symbols_, dim) - symbols_.begin();
      if (number == symbols_.size()) symbols_.push_back(dim);
      dims.append(py::make_tuple(number, dim.label(), dim.bounds().min, dim.bounds().max));
    }
    return dims;
  }

  Dims symbols_;
};

class Unpickler {
 public:
  Graph graph_from(py::handle state) {
    const auto [name, metadata, node_states, parameter_positions] =
        state.cast<std::tuple<std::string, Metadata, py::list, std::vector<size_t>>>();
    Graph graph;
    graph.name = name;
    graph.metadata = metadata;
    std::vector<Node*> nodes;
    for (const py::handle node : node_states) {
      nodes.push_back(add_node(graph, node, nodes));
    }
    std::vector<Node*> parameters;
    parameters.reserve(parameter_positions.size());
    for (const size_t position : parameter_positions) {
      parameters.push_back(nodes.at(position));
    }
    graph.order_parameters(parameters);
    return graph;
  }

 private:
  Node* add_node(Graph& graph, py::handle state, const std::vector<Node*>& earlier) {
    const auto [op_name, links, values, name, aliases, metadata, names] =
        state.cast<std::tuple<std::string, std::vector<Link>, py::list, std::string, Strings,
                              Metadata, std::vector<Strings>>>();
    const OpDef* op = find_op(op_name);
    require(op != nullptr, "node '{}' has the op {}; load its extension first", name, op_name);
    Values inputs;
    for (const auto& [position, output] : links) {
      inputs.push_back(earlier.at(position)->outputs().at(output));
    }
    Attributes attrs;
    for (const AttrSpec& spec : op->backend_attrs) {
      attrs.set({spec.name, attribute_from(spec.kind, values[attrs.size()])});
    }
    Node* node = graph.add(*op, inputs, attrs);
    node->name = name;
    node->aliases = aliases;
    node->metadata = metadata;
    for (Value* output : node->outputs()) {
      output->names = names.at(output->index());
    }
    return node;
  }

  AttrValue attribute_from(size_t kind, const py::object& state) {
    switch (kind) {
      case attr_kind<bool>():
        return state.cast<bool>();
      case attr_kind<int64_t>():
        return state.cast<int64_t>();
      case attr_kind<double>():
        return state.cast<double>();
      case attr_kind<std::string>():
        return state.cast<std::string>();
      case attr_kind<Ints>():
        return state.cast<Ints>();
      case attr_kind<Reals>():
        return state.cast<Reals>();
      case attr_kind<Strings>():
        return state.cast<Strings>();
      case attr_kind<ElementType>():
        return parse_element_type(state.cast<std::string>());
      case attr_kind<Shape>():
        return shape_from(state);
      case attr_kind<Constant>():
        return Constant(tensor_from(state));
      default:
        return std::make_shared<const Graph>(graph_from(state));
    }
  }

  Shape shape_from(py::handle state) {
    if (state.is_none()) return Shape::unranked();
    Dims dims;
    for (const py::handle dim : state) {
      if (py::isinstance<py::int_>(dim)) {
        dims.emplace_back(dim.cast<int64_t>());
        continue;
      }
      const auto [number, label, low, high] =
          dim.cast<std::tuple<size_t, std::string, int64_t, int64_t>>();
      if (number == symbols_.size()) symbols_.push_back(Dim::symbol(label, {low, high}));
      dims.push_back(symbols_.at(number));
    }
    return dims;
  }

  Dims symbols_;
};

}  // namespace

py::tuple pickled_state(const Model& model) {
  py::list files;
  for (const std::string& path : model.graph().source_files) {
    files.append(py::bytes(path));
  }
  return py::make_tuple(version(), Pickler().state_of(model.graph()), files);
}

Model unpickle_model(const py::tuple& state) {
  const auto writer = state[0].cast<std::string>();
  require(writer == version(),
          "the model was pickled by Decant {}, and this is {}; to keep a model, use save_model",
          writer, version());
  Graph graph = Unpickler().graph_from(state[1]);
  graph.source_files = state[2].cast<Strings>();
  verify(graph);
  return Model(std::move(graph));
}

}  // namespace decant::python
