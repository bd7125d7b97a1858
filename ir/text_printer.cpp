#include <algorithm>
#include <iomanip>
#include <sstream>
#include <unordered_map>

#include "decant/ir/convert.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/text.h"
#include "decant/ir/unique_names.h"

namespace decant {
namespace {

std::string in_quotes(const std::string& text) {
  std::ostringstream stream;
  stream << std::quoted(text);
  return stream.str();
}

bool is_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./";
  return !text.empty() && text.find_first_not_of(plain) == std::string_view::npos;
}

std::string name_text(const std::string& name) {
  return is_word(name) && name != "return" ? name : in_quotes(name);
}

std::string constant_text(const Constant& constant) {
  const Tensor tensor = constant.load();
  Strings elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    elements.push_back(element_text(tensor, i));
  }
  if (!elements.empty() && std::ranges::count(elements, elements[0]) == tensor.size()) {
    elements.resize(1);
  }
  return concat("{}{} {{{}}}", tensor.type(), tensor.dims(), join(elements));
}

class Printer {
 public:
  explicit Printer(std::string indent) : indent_(std::move(indent)) {}

  std::string graph_text(const Graph& graph) {
    Strings parameters;
    for (const Node* node : graph.parameters()) {
      const std::string name = declare(node->output(), node->name);
      parameters.push_back(concat("{}: {}", name, type_text(node->output()->type())));
    }
    const std::string title = graph.name.empty() ? "" : name_text(graph.name);
    std::string text = concat("graph {}({}) {{\n", title, join(parameters));
    for (const Node& node : graph.nodes()) {
      if (node.is(ops::Parameter) || node.is(ops::Result)) continue;
      text += concat("{}  {}\n", indent_, node_text(node));
    }
    Strings results;
    for (const Node* node : graph.results()) {
      const std::string& value = names_.at(node->input(0));
      const bool same_name = node->name.empty() || name_text(node->name) == value;
      results.push_back(same_name ? value : concat("{}={}", name_text(node->name), value));
    }
    return text + concat("{0}  return {1}\n{0}}}", indent_, join(results));
  }

 private:
  std::string declare(const Value* value, const std::string& wanted) {
    return names_[value] = name_text(taken_.claim(wanted.empty() ? "t" : wanted));
  }

  std::string dim_text(const Dim& dim) {
    if (dim.is_static()) return to_string(dim);
    std::string bounds = to_string(Dim::unknown(dim.bounds()));
    const std::string label = dim.label();
    if (!is_word(label) || label[0] <= '9') return bounds;
    auto known = std::ranges::find(symbols_, dim, &std::pair<Dim, std::string>::first);
    if (known == symbols_.end()) known = symbols_.emplace(known, dim, labels_.claim(label));
    return bounds == "?" ? known->second : known->second + ":" + bounds;
  }

  std::string type_text(const ValueType& type) {
    if (type.item) return concat("{}<{}>", type.element, type_text(*type.item));
    if (!type.shape.has_rank()) return to_string(type);
    Strings dims;
    for (const Dim& dim : type.shape.dims()) {
      dims.push_back(dim_text(dim));
    }
    return concat("{}[{}]", type.element, join(dims, ","));
  }

  std::string attribute_text(const AttrSpec& spec, const AttrValue& value) const {
    if (const Body* body = std::get_if<Body>(&value)) {
      return Printer(indent_ + "  ").graph_text(**body);
    }
    if (const auto* constant = std::get_if<Constant>(&value)) return constant_text(*constant);
    if (const auto* text = std::get_if<std::string>(&value)) return in_quotes(*text);
    if (std::holds_alternative<Strings>(value)) return in_quotes(spec.print(value));
    const bool is_list = spec.kind == attr_kind<Ints>() || spec.kind == attr_kind<Reals>() ||
                         spec.kind == attr_kind<Shape>();
    return is_list ? "[" + spec.print(value) + "]" : spec.print(value);
  }

  std::string node_text(const Node& node) {
    Strings outputs;
    Strings types;
    for (const Value* output : node.outputs()) {
      outputs.push_back(declare(output, output->names.empty() ? "" : output->names[0]));
      types.push_back(to_string(output->type()));
    }
    if (node.is(ops::Const)) return concat("{} = {}", outputs[0], constant_text(node[attr::value]));

    Strings arguments;
    for (const Value* input : node.inputs()) {
      arguments.push_back(names_.at(input));
    }
    for (const AttrSpec& spec : node.op().backend_attrs) {
      const AttrValue& value = node.attrs().at(spec.name);
      if (spec.is_default(value)) continue;
      arguments.push_back(concat("{}={}", spec.name, attribute_text(spec, value)));
    }
    return concat("{} = {}({})  # {}", join(outputs), node.op().name, join(arguments), join(types));
  }

  std::string indent_;
  UniqueNames taken_;
  std::unordered_map<const Value*, std::string> names_;
  UniqueNames labels_;
  std::vector<std::pair<Dim, std::string>> symbols_;
};

}  // namespace

std::string element_text(const Tensor& tensor, int64_t index) {
  const ElementType type = tensor.type();
  if (type == ElementType::string) return in_quotes(tensor.data<std::string>()[index]);
  if (is_object(type)) {
    const Tensor& item = tensor.data<Tensor>()[index];
    return concat("{}{}", item.type(), item.dims());
  }
  const Tensor element(type, {}, tensor.data() + index * element_size(type));
  if (type == ElementType::boolean) return to_integer(element) != 0 ? "true" : "false";
  if (type == ElementType::u64) return concat("{}", *element.data<uint64_t>());
  if (type == ElementType::f64) return concat("{}", to_real(element));
  if (is_float(type)) return concat("{}", static_cast<float>(to_real(element)));
  return concat("{}", to_integer(element));
}

std::string to_text(const Graph& graph) { return Printer("").graph_text(graph) + "\n"; }

}  // namespace decant
