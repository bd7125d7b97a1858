#include "decant/python/models.h"

#include <pybind11/stl.h>

#include "decant/api/decant.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/spelling.h"
#include "decant/ir/text.h"
#include "decant/python/arrays.h"
#include "decant/python/pickling.h"

namespace decant::python {
namespace {

using Text = const std::string&;
using TextMap = std::map<std::string, std::string>;

/// (lower bound, upper bound or -1, text) for each axis; None without a rank.
py::object describe_shape(const Port& port) {
  if (!port.type.shape.has_rank()) return py::none();
  py::list axes;
  for (const Dim& dim : port.type.shape.dims()) {
    const auto [low, high] = dim.bounds();
    axes.append(py::make_tuple(std::max<int64_t>(low, 0), high == Bounds::unbounded ? -1 : high,
                               to_string(dim)));
  }
  return axes;
}

/// A node apart from any graph. Python links these, so no object there points into a model.
struct Operation {
  /// Each input is an Operation and one of its outputs.
  Operation applied_to(const py::list& inputs) const {
    std::vector<const ValueType*> types;
    for (const py::handle input : inputs) {
      const auto [source, index] = input.cast<std::pair<const Operation*, size_t>>();
      types.push_back(&source->outputs.at(index));
    }
    return {op, attrs, with_context([&] { return infer(*op, attrs, types); }, "{}", op->name)};
  }

  const OpDef* op;
  Attributes attrs;
  ValueTypes outputs;
};

Operation make_operation(Text name, const TextMap& given) {
  const OpDef* op = find_op(name);
  if (!op) {
    Strings known;
    for (const OpDef* other : all_ops()) {
      known.emplace_back(other->name);
    }
    fail("there is no op '{}'{}", name, suggestion(name, known));
  }
  Attributes attrs;
  for (const auto& [key, text] : given) {
    const AttrSpec* spec = op->find_attr(key);
    require(spec != nullptr, "{} has no attribute '{}'", op->name, key);
    attrs.set({spec->name, spec->parse(text)});
  }
  return {op, complete_attributes(*op, attrs)};
}

Operation make_constant(const py::array& array) {
  std::vector<py::object> viewed;
  return {&ops::Const, {{attr::value, to_tensor(array, {}, viewed).clone()}}};
}

/// By their names in IR, and without constants and bodies.
py::dict attributes_of(const Operation& operation) {
  py::dict attributes;
  for (const AttrSpec& spec : operation.op->backend_attrs) {
    const AttrValue& value = operation.attrs.at(spec.name);
    if (spec.first_opset == AttrSpec::never) continue;
    const auto to_object = [&]<class T>(const T& typed) -> py::object {
      if constexpr (std::is_same_v<T, Constant> || std::is_same_v<T, Body>) {
        return {};
      } else if constexpr (std::is_same_v<T, Shape> || std::is_same_v<T, ElementType>) {
        return py::str(spec.print(value));
      } else {
        return spec.choices.empty() ? py::cast(typed) : py::str(spec.print(value));
      }
    };
    if (const py::object object = std::visit(to_object, value)) {
      attributes[py::str(spec.ir_name)] = object;
    }
  }
  return attributes;
}

/// A node as Python lists it. Its inputs are the positions of earlier rows, with an output of each.
struct Row {
  Operation operation;
  std::string name;
  std::vector<std::pair<size_t, size_t>> inputs;
  std::vector<Strings> tensor_names;
  Metadata metadata;
};

/// The rows, and the positions of the parameters and of the results among them.
py::tuple list_nodes(const Model& model) {
  const Graph& graph = model.graph();
  std::vector<Row> rows;
  std::vector<size_t> positions(graph.id_limit());
  for (const Node& node : graph.nodes()) {
    positions[node.id()] = rows.size();
    Row& row = rows.emplace_back(Row{{&node.op(), node.attrs()}, node.name, {}, {}, node.metadata});
    for (const Value* input : node.inputs()) {
      row.inputs.emplace_back(positions[input->producer()->id()], input->index());
    }
    for (const Value* output : node.outputs()) {
      row.operation.outputs.push_back(output->type());
      row.tensor_names.push_back(output->names);
    }
  }
  const auto positions_of = [&](const std::vector<Node*>& ports) {
    py::list listed;
    for (const Node* port : ports) {
      listed.append(positions[port->id()]);
    }
    return listed;
  };
  return py::make_tuple(std::move(rows), positions_of(graph.parameters()),
                        positions_of(graph.results()));
}

/// The ports take the order of their rows.
void set_nodes(Model& model, const std::vector<Row>& rows) {
  Graph graph;
  std::vector<Node*> nodes;
  for (const Row& row : rows) {
    Values inputs;
    for (const auto& [position, output] : row.inputs) {
      inputs.push_back(nodes.at(position)->outputs().at(output));
    }
    Node* node = nodes.emplace_back(graph.add(*row.operation.op, inputs, row.operation.attrs));
    node->name = row.name;
    node->metadata = row.metadata;
    for (Value* output : node->outputs()) {
      output->names = row.tensor_names.at(output->index());
    }
  }
  verify(graph);
  Graph& old = model.graph();
  graph.name = old.name;
  graph.metadata = old.metadata;
  graph.source_files = old.source_files;
  old = std::move(graph);
}

std::optional<ElementType> optional_type(Text name) {
  return name.empty() ? std::nullopt : std::optional(parse_element_type(name));
}

/// The fields of a Processing, as text that is empty where nothing is given.
void add_processing(Model& model, bool is_input, size_t position, const TextMap& fields,
                    const py::list& steps) {
  Processing processing{optional_type(fields.at("tensor_type")), Layout(fields.at("tensor_layout")),
                        Layout(fields.at("model_layout"))};
  if (Text shape = fields.at("shape"); !shape.empty()) processing.tensor_shape = parse_shape(shape);
  if (Text size = fields.at("image_size"); !size.empty()) {
    processing.tensor_image_size = parse_shape(size).dims();
  }
  constexpr Attr<ProcessingStep::Kind> kind{
      "step",
      "convert_type convert_layout transpose subtract divide reverse_channels mix_channels "
      "resize_nearest resize_linear resize_cubic crop clamp"};
  for (const py::handle step : steps) {
    const auto [name, numbers, type, layout] =
        step.cast<std::tuple<std::string, Reals, std::string, std::string>>();
    const auto index = std::get<int64_t>(AttrSpec(kind).parse(name));
    processing.steps.push_back(
        {static_cast<ProcessingStep::Kind>(index), numbers, optional_type(type), Layout(layout)});
  }
  (is_input ? add_preprocessing : add_postprocessing)(model.graph(), position, processing);
}

void describe_port(Model& model, bool is_input, size_t position, const Strings& names,
                   Text layout) {
  const Port port{names.at(0), {}, Strings(names.begin() + 1, names.end()), Layout(layout)};
  is_input ? model.describe_input(position, port) : model.describe_output(position, port);
}

void reshape(Model& model, const Strings& texts) {
  std::vector<Shape> shapes(texts.size());
  std::ranges::transform(texts, shapes.begin(), parse_shape);
  model.reshape(shapes);
}

std::pair<Model, Strings> convert_with(Text path, const TextMap& flags) {
  const Conversion conversion = parse_flags(flags);
  require(conversion.output_model.empty() && conversion.output_dir.empty() &&
              conversion.save.ir_version == SaveOptions().ir_version,
          "convert_model writes no file; give the path and the IR version to save_model");
  Model model = convert_model(path, conversion.convert);
  if (conversion.save.compress_to_fp16) compression_pass().run(model.graph());
  return {std::move(model), conversion.warnings};
}

void define_operations(py::module_& module) {
  py::class_<Operation>(module, "Operation", py::module_local())
      .def(py::init(&make_operation))
      .def_static("constant", make_constant)
      .def_property_readonly("type", [](const Operation& self) { return self.op->name; })
      .def("applied_to", &Operation::applied_to)
      .def("attributes", attributes_of)
      .def("data",
           [](const Operation& self) { return to_python(self.attrs[attr::value].load().clone()); })
      .def("outputs", [](const Operation& self) {
        Ports ports;
        for (const ValueType& type : self.outputs) {
          ports.push_back({"", type});
        }
        return ports;
      });

  py::class_<Row>(module, "Row", py::module_local())
      .def(py::init([](const Operation& operation, Text name, const decltype(Row::inputs)& inputs,
                       const std::vector<Strings>& tensor_names, const Metadata& metadata) {
        return Row{operation, name, inputs, tensor_names, metadata};
      }))
      .def("fields", [](const Row& row) {
        return py::make_tuple(row.operation, row.name, row.inputs, row.tensor_names, row.metadata);
      });
}

}  // namespace

void define_models(py::module_& module) {
  py::class_<Port>(module, "Port", py::module_local())
      .def_readonly("name", &Port::name)
      .def_readonly("aliases", &Port::aliases)
      .def_property_readonly("element",
                             [](const Port& port) { return to_string(port.type.element); })
      .def_property_readonly("layout", [](const Port& port) { return to_string(port.layout); })
      .def_property_readonly("shape", describe_shape);
  define_operations(module);

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init([] { return Model(Graph()); }))
      .def(py::pickle(&pickled_state, &unpickle_model))
      .def("clone", [](const Model& model) { return model; })
      .def_property_readonly("name", [](const Model& model) { return model.graph().name; })
      .def_property_readonly("metadata", [](const Model& model) { return model.graph().metadata; })
      .def("describe", &Model::describe)
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs)
      .def("describe_port", describe_port)
      .def("reshape", reshape)
      .def("set_batch", [](Model& model, Text batch) { model.set_batch(parse_dim(batch)); })
      .def("add_output", &Model::add_output)
      .def("add_processing", add_processing)
      .def("list_nodes", list_nodes)
      .def("set_nodes", set_nodes)
      .def("to_text", [](const Model& model) { return to_text(model.graph()); });

  module.def("canonical_layout", [](Text text) { return to_string(Layout(text)); });
  module.def("parse_shape",
             [](Text text) { return describe_shape({"", {ElementType::f32, parse_shape(text)}}); });
  module.def("read_model", read_model, WithoutGil());
  module.def("ops_without_ir", ops_without_ir);
  module.def("supported_ops", [] {
    py::list rows;
    for (const auto& [format, name, since] : supported_ops()) {
      rows.append(py::make_tuple(format, name, since));
    }
    return rows;
  });
  module.def("convert_model", convert_with, WithoutGil());
  module.def(
      "save_model",
      [](const Model& model, Text path, bool compress_to_fp16, int ir_version) {
        save_model(model, path, {compress_to_fp16, ir_version});
      },
      WithoutGil());
}

}  // namespace decant::python
