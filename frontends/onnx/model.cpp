#include "decant/frontends/onnx/model.h"

#include <google/protobuf/arena.h>

#include <unordered_set>

#include "decant/frontends/onnx/skim.h"
#include "decant/frontends/onnx/tensor_reader.h"
#include "decant/ir/error.h"

namespace decant::onnx {
namespace {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;
using ::onnx::AttributeProto;
using ::onnx::TypeProto;

template <class List, class Field>
List list_of(const Field& field) {
  return List(field.begin(), field.end());
}

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::string qualified(const std::string& domain, const std::string& op,
                      const std::string& overload) {
  const std::string name = canonical_domain(domain).empty() ? op : domain + '.' + op;
  return overload.empty() ? name : name + ':' + overload;
}

Opsets decode_opsets(const Repeated<::onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& entry : imports) {
    opsets[canonical_domain(entry.domain())] = entry.version();
  }
  return opsets;
}

/// Exporters give one label to axes that need not be equal, so each axis gets a symbol of its own.
Shape decode_shape(const ::onnx::TensorShapeProto& proto) {
  Dims dims;
  for (const auto& dim : proto.dim()) {
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    dims.push_back(is_fixed ? Dim(dim.dim_value()) : Dim::symbol(dim.dim_param()));
  }
  return dims;
}

ValueType decode_type(const TypeProto& proto) {
  const auto list_type = [](ElementType kind, const Dim& length, const TypeProto& item) {
    return ValueType{kind, {length}, {}, {}, std::make_shared<ValueType>(decode_type(item))};
  };
  if (proto.has_sequence_type()) {
    return list_type(ElementType::sequence, Dim::unknown(), proto.sequence_type().elem_type());
  }
  if (proto.has_optional_type()) {
    return list_type(ElementType::optional, Dim::unknown({0, 1}),
                     proto.optional_type().elem_type());
  }
  require(proto.has_tensor_type(), "only tensors, sequences and optionals are supported");
  const TypeProto::Tensor& tensor = proto.tensor_type();
  return {element_type_of_code(tensor.elem_type()),
          tensor.has_shape() ? decode_shape(tensor.shape()) : Shape::unranked()};
}

PortDef decode_input(const ::onnx::ValueInfoProto& proto) {
  const TypeProto& type = proto.type();
  const bool is_untyped = type.value_case() == TypeProto::VALUE_NOT_SET ||
                          (type.has_tensor_type() && type.tensor_type().elem_type() == 0);
  if (is_untyped) return {proto.name()};
  return {proto.name(),
          with_context([&] { return decode_type(type); }, "input '{}'", proto.name())};
}

class Decoder {
 public:
  explicit Decoder(std::shared_ptr<const File> file) : tensors_(std::move(file)) {}

  ModelDef model(const ::onnx::ModelProto& proto) {
    require(proto.has_graph(), "it has no graph, so it is not an ONNX model or is cut short");
    require(proto.opset_import_size() > 0, "it names no opset, so it may be cut short");
    ModelDef model{graph(proto.graph()), decode_opsets(proto.opset_import())};
    for (const auto& local : proto.functions()) {
      model.functions[qualified(local.domain(), local.name(), local.overload())] =
          with_context([&] { return function(local); }, "function '{}'", local.name());
    }
    for (const auto& entry : proto.metadata_props()) {
      model.metadata.emplace_back(entry.key(), entry.value());
    }
    model.files = tensors_.paths();
    return model;
  }

 private:
  FunctionDef function(const ::onnx::FunctionProto& proto) {
    GraphDef body{proto.name(), {}, list_of<Strings>(proto.output()), {}, nodes(proto.node())};
    for (const std::string& input : proto.input()) {
      body.inputs.push_back({input});
    }
    return {std::move(body), decode_opsets(proto.opset_import()),
            attributes(proto.attribute_proto())};
  }

  GraphDef graph(const ::onnx::GraphProto& proto) {
    GraphDef graph{.name = proto.name(), .nodes = nodes(proto.node())};
    std::unordered_set<std::string_view> initialized;
    for (const auto& tensor : proto.initializer()) {
      graph.initializers.emplace_back(tensor.name(), tensors_.read(tensor));
      initialized.insert(tensor.name());
    }
    for (const auto& sparse : proto.sparse_initializer()) {
      graph.initializers.emplace_back(sparse.values().name(), tensors_.read(sparse));
      initialized.insert(sparse.values().name());
    }
    for (const auto& input : proto.input()) {
      if (!initialized.contains(input.name())) graph.inputs.push_back(decode_input(input));
    }
    for (const auto& output : proto.output()) {
      graph.outputs.push_back(output.name());
    }
    return graph;
  }

  std::vector<NodeDef> nodes(const Repeated<::onnx::NodeProto>& protos) {
    std::vector<NodeDef> nodes;
    nodes.reserve(protos.size());
    for (const auto& proto : protos) {
      const bool is_named = !proto.name().empty() || proto.output().empty();
      const std::string& name = is_named ? proto.name() : proto.output(0);
      nodes.push_back(
          {name, canonical_domain(proto.domain()),
           qualified(proto.domain(), proto.op_type(), proto.overload()),
           list_of<Strings>(proto.input()), list_of<Strings>(proto.output()),
           with_context([&] { return attributes(proto.attribute()); }, "node '{}'", name)});
    }
    sort_nodes(nodes);
    return nodes;
  }

  AttributeDefs attributes(const Repeated<AttributeProto>& protos) {
    AttributeDefs attributes;
    for (const AttributeProto& proto : protos) {
      attributes.push_back({proto.name(), value(proto)});
    }
    return attributes;
  }

  AttributeValue value(const AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    switch (proto.type()) {
      case AttributeProto::INT:
        return int64_t{proto.i()};
      case AttributeProto::FLOAT:
        return double{proto.f()};
      case AttributeProto::STRING:
        return proto.s();
      case AttributeProto::INTS:
        return list_of<Ints>(proto.ints());
      case AttributeProto::FLOATS:
        return list_of<Reals>(proto.floats());
      case AttributeProto::STRINGS:
        return list_of<Strings>(proto.strings());
      case AttributeProto::TENSOR:
        return tensors_.read(proto.t());
      case AttributeProto::SPARSE_TENSOR:
        return tensors_.read(proto.sparse_tensor());
      case AttributeProto::TYPE_PROTO:
        return decode_type(proto.tp());
      case AttributeProto::GRAPH:
        return std::make_shared<const GraphDef>(graph(proto.g()));
      default:
        return {};
    }
  }

  TensorReader tensors_;
};

}  // namespace

ModelDef load_model(const std::string& path) {
  const std::shared_ptr<const File> file = File::open(path);
  google::protobuf::Arena arena;
  auto* proto = google::protobuf::Arena::CreateMessage<::onnx::ModelProto>(&arena);
  require(proto->ParseFromString(skim_model(*file)), "this is not an ONNX model, or it is damaged");
  return Decoder(file).model(*proto);
}

}  // namespace decant::onnx
