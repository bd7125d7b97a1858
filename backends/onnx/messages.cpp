#include "decant/backends/onnx/messages.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decant/backends/onnx/emitter.h"
#include "decant/backends/onnx/lowering.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/unique_names.h"

namespace decant::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

constexpr uint64_t large_bytes = 1024;

std::optional<int> find_type_code(ElementType type) {
  using enum ElementType;
  static constexpr std::pair<ElementType, int> codes[] = {
      {boolean, TensorProto::BOOL},      {u4, TensorProto::UINT4},
      {u8, TensorProto::UINT8},          {u16, TensorProto::UINT16},
      {u32, TensorProto::UINT32},        {u64, TensorProto::UINT64},
      {i4, TensorProto::INT4},           {i8, TensorProto::INT8},
      {i16, TensorProto::INT16},         {i32, TensorProto::INT32},
      {i64, TensorProto::INT64},         {f8e4m3, TensorProto::FLOAT8E4M3FN},
      {f8e5m2, TensorProto::FLOAT8E5M2}, {f8e4m3fnuz, TensorProto::FLOAT8E4M3FNUZ},
      {bf16, TensorProto::BFLOAT16},     {f8e5m2fnuz, TensorProto::FLOAT8E5M2FNUZ},
      {f16, TensorProto::FLOAT16},       {f32, TensorProto::FLOAT},
      {f64, TensorProto::DOUBLE},        {string, TensorProto::STRING},
  };
  const auto* found = std::ranges::find(codes, type, &std::pair<ElementType, int>::first);
  return found == std::end(codes) ? std::nullopt : std::optional(found->second);
}

int type_code(ElementType type) {
  const std::optional<int> code = find_type_code(type);
  require(code.has_value(), "the type {} cannot be written as ONNX", type);
  return *code;
}

const Exporter* find_exporter(const OpDef& op) {
  static const auto index = [] {
    std::unordered_map<const OpDef*, Exporter> all;
    for (const auto family : {arithmetic_exporters, movement_exporters, network_exporters}) {
      for (const Exporter& exporter : family()) {
        all.emplace(exporter.op, exporter);
      }
    }
    return all;
  }();
  const auto found = index.find(&op);
  return found == index.end() ? nullptr : &found->second;
}

/// What a graph shares with its sub-graphs.
struct Shared {
  UniqueNames tensor_names;
  std::vector<std::pair<std::string, Constant>>& large_constants;
};

class GraphEmitter final : public Emitter {
 public:
  GraphEmitter(const Graph& graph, ::onnx::GraphProto& proto, Shared& shared)
      : graph_(graph), proto_(proto), shared_(shared) {}

  void export_model() {
    proto_.set_name(graph_.name.empty() ? "model" : graph_.name);
    for (const Node* parameter : graph_.parameters()) {
      add_input(parameter->output(), shared_.tensor_names.claim(parameter->name), true);
    }
    std::unordered_map<Name, const Value*> owners;
    for (const Node* parameter : graph_.parameters()) {
      owners[parameter->name] = parameter->output();
    }
    for (const Node* result : graph_.results()) {
      const Value* value = result->input(0);
      require(owners.try_emplace(result->name, value).first->second == value,
              "ONNX cannot have two ports named '{}'", result->name);
      if (shared_.tensor_names.reserve(result->name)) port_names_.try_emplace(value, result->name);
    }
    export_nodes();
    std::unordered_set<Name> made;
    for (const Node* result : graph_.results()) {
      const Name own = name_of(result->input(0));
      if (own != result->name && made.insert(result->name).second) copy(own, result->name);
      declare(*proto_.add_output(), result->name, result->input(0)->type(), true);
    }
  }

  void export_body(const NestedGraph& nested) {
    proto_.set_name(shared_.tensor_names.claim("body"));
    for (size_t i = 0; i < nested.arguments.size(); ++i) {
      const Value* parameter = graph_.parameters()[i]->output();
      names_[parameter] = nested.arguments[i];
      if (nested.arguments[i].empty()) add_input(parameter, fresh_name(), false);
      if (i > 0 || !nested.takes_condition) continue;
      declare(*proto_.add_input(), fresh_name(), {ElementType::boolean, {}}, false);
    }
    export_nodes();
    for (const Node* result : graph_.results()) {
      const Name name = op("Identity", {name_of(result->input(0))});
      declare(*proto_.add_output(), name, result->input(0)->type(), false);
    }
  }

  Name name_of(const Value* value) override {
    const auto found = names_.find(value);
    if (found != names_.end()) return found->second;
    const std::string& own = value->producer()->name;
    return names_[value] = add_initializer(own.empty() ? "constant" : own, *value->constant());
  }

  Name constant(const Constant& contents) override { return add_initializer("constant", contents); }

  Names emit(std::string_view op, const Names& inputs, const Settings& settings,
             size_t outputs) override {
    ::onnx::NodeProto& node = *proto_.add_node();
    node.set_op_type(std::string(op));
    node.set_name(node_names_.claim(current_name_.empty() ? node.op_type() : current_name_));
    const auto last = std::find_if_not(inputs.rbegin(), inputs.rend(), std::mem_fn(&Name::empty));
    node.mutable_input()->Add(inputs.begin(), last.base());
    for (const Setting& setting : settings) {
      AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(setting.name);
      std::visit([&](const auto& value) { set(attribute, value); }, setting.value);
    }
    Names made(outputs);
    std::ranges::generate(made, [&] { return fresh_name(); });
    node.mutable_output()->Add(made.begin(), made.end());
    return made;
  }

  void absorb(const Node& user) override { absorbed_.insert(last_ = &user); }

 private:
  Name fresh_name() { return shared_.tensor_names.claim("t"); }

  void copy(const Name& from, const Name& to) {
    op("Identity", {from});
    proto_.mutable_node()->rbegin()->set_output(0, to);
  }

  void add_input(const Value* value, const Name& name, bool with_labels) {
    declare(*proto_.add_input(), names_[value] = name, value->type(), with_labels);
  }

  static void declare(::onnx::ValueInfoProto& port, const Name& name, const ValueType& type,
                      bool with_labels) {
    port.set_name(name);
    auto& tensor = *port.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(with_context([&] { return type_code(type.element); }, "'{}'", name));
    if (!type.shape.has_rank()) return;
    auto& shape = *tensor.mutable_shape();
    for (const Dim& size : type.shape.dims()) {
      auto& dim = *shape.add_dim();
      if (size.is_static()) dim.set_dim_value(size.value());
      if (with_labels && !size.label().empty()) dim.set_dim_param(size.label());
    }
  }

  Name add_initializer(const std::string& wanted, const Constant& contents) {
    Name name = shared_.tensor_names.claim(wanted);
    const TensorProto header = tensor_header(name, contents);
    if (contents.byte_size() >= large_bytes) {
      shared_.large_constants.emplace_back(name, contents);
      return name;
    }
    TensorProto& tensor = *proto_.add_initializer() = header;
    if (contents.type() == ElementType::string) {
      const Tensor texts = contents.load();
      tensor.mutable_string_data()->Add(texts.data<std::string>(),
                                        texts.data<std::string>() + texts.size());
    } else {
      tensor.mutable_raw_data()->resize(contents.byte_size());
      contents.read(0, std::as_writable_bytes(std::span(*tensor.mutable_raw_data())));
    }
    return name;
  }

  void export_nodes() {
    for (const Node& node : graph_.nodes()) {
      if (node.is(ops::Const) || node.is(ops::Parameter) || node.is(ops::Result)) continue;
      if (!absorbed_.contains(&node)) with_context([&] { export_node(node); }, "{}", node);
    }
    current_name_.clear();
  }

  void export_node(const Node& node) {
    const Exporter* exporter = find_exporter(node.op());
    require(exporter != nullptr,
            "it cannot be written as ONNX; cut it off with --input or --output, or write IR");
    for (const Value* output : node.outputs()) {
      type_code(output->element());
    }
    current_name_ = node.name;
    last_ = &node;
    const int first_node = proto_.node_size();
    const Names made = exporter->emit(*this, node);
    for (const Value* output : last_->outputs()) {
      if (output->index() >= made.size() || made[output->index()].empty()) continue;
      names_[output] = renamed(made[output->index()], output, first_node);
    }
  }

  /// Gives a tensor that one of the latest nodes has made the name that the model knows it by.
  Name renamed(const Name& made, const Value* value, int first_node) {
    const auto port = port_names_.find(value);
    if (port == port_names_.end() && value->names.empty()) return made;
    Name name;
    for (int i = first_node; i < proto_.node_size(); ++i) {
      ::onnx::NodeProto& node = *proto_.mutable_node(i);
      if (name.empty() && std::ranges::count(node.output(), made) > 0) {
        name =
            port != port_names_.end() ? port->second : shared_.tensor_names.claim(value->names[0]);
      }
      if (name.empty()) continue;
      std::replace(node.mutable_input()->begin(), node.mutable_input()->end(), made, name);
      std::replace(node.mutable_output()->begin(), node.mutable_output()->end(), made, name);
    }
    return name.empty() ? made : name;
  }

  template <class T>
  void set(AttributeProto& attribute, const T& value) {
    if constexpr (std::is_same_v<T, int64_t>) {
      attribute.set_type(AttributeProto::INT);
      attribute.set_i(value);
    } else if constexpr (std::is_same_v<T, ElementType>) {
      set(attribute, int64_t{type_code(value)});
    } else if constexpr (std::is_same_v<T, double>) {
      attribute.set_type(AttributeProto::FLOAT);
      attribute.set_f(static_cast<float>(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      attribute.set_type(AttributeProto::STRING);
      attribute.set_s(value);
    } else if constexpr (std::is_same_v<T, Ints>) {
      attribute.set_type(AttributeProto::INTS);
      attribute.mutable_ints()->Add(value.begin(), value.end());
    } else if constexpr (std::is_same_v<T, Strings>) {
      attribute.set_type(AttributeProto::STRINGS);
      attribute.mutable_strings()->Add(value.begin(), value.end());
    } else {
      attribute.set_type(AttributeProto::GRAPH);
      GraphEmitter(*value.body, *attribute.mutable_g(), shared_).export_body(value);
    }
  }

  const Graph& graph_;
  ::onnx::GraphProto& proto_;
  Shared& shared_;
  UniqueNames node_names_;
  std::unordered_map<const Value*, Name> names_;
  /// The names that are reserved for the values of the model's outputs.
  std::unordered_map<const Value*, Name> port_names_;
  std::unordered_set<const Node*> absorbed_;
  std::string current_name_;
  /// The node whose outputs the current exporter gives.
  const Node* last_ = nullptr;
};

}  // namespace

bool has_element_type(ElementType type) { return find_type_code(type).has_value(); }

TensorProto tensor_header(const std::string& name, const Constant& constant) {
  TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(type_code(constant.type()));
  tensor.mutable_dims()->Add(constant.dims().begin(), constant.dims().end());
  return tensor;
}

ExportedGraph export_graph(const Graph& graph) {
  ExportedGraph exported;
  Shared shared{{}, exported.large_constants};
  GraphEmitter(graph, exported.proto, shared).export_model();
  return exported;
}

}  // namespace decant::onnx
