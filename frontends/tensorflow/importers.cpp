#include "decant/frontends/tensorflow/importers.h"

#include <map>

#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/extension.h"
#include "decant/ir/strings.h"

namespace decant::tensorflow {
namespace {

using Index = std::map<std::string_view, Importer>;

Index gather_families() {
  Index index;
  for (const auto family : {arithmetic_importers, indexing_importers, list_importers,
                            movement_importers, vision_importers, window_importers}) {
    for (const Importer& row : family()) {
      for (const std::string_view op : split(row.ops, ' ')) {
        index.emplace(op, row);
      }
    }
  }
  return index;
}

const Index& all_importers() {
  static const Index index = gather_families();
  return index;
}

Exprs import_by_parts(const Importer& row, Operation& operation) {
  const Expr whole = operation.input(0);
  Exprs parts;
  for (const int part : {0, 1}) {
    operation.inputs[0] = gather(whole, part, -1);
    parts.push_back(row.import(operation).at(0));
  }
  return {stack(parts, -1)};
}

Exprs import_extension(const OpDef& op, const Exprs& inputs, const Attributes& given) {
  Attributes attrs;
  for (const auto& [name, value] : given) {
    const AttrSpec* spec = op.find_attr(name);
    require(spec || std::holds_alternative<ElementType>(value),
            "the attribute '{}' is not supported", name);
    if (spec) attrs.set({spec->name, as_attribute(*spec, value)});
  }
  return build_all(op, Operands(inputs.begin(), inputs.end()), attrs);
}

}  // namespace

ImportFunction direct(const OpDef& op) {
  return [&op](Operation& operation) {
    return build(op, Operands(operation.inputs.begin(), operation.inputs.end()));
  };
}

bool has_importer(std::string_view op) {
  return all_importers().contains(op) || find_extension(op);
}

std::string_view output_names(std::string_view op) {
  if (op == "Switch") return "output_false output_true";
  return all_importers().contains(op) ? all_importers().at(op).outputs : "";
}

std::vector<std::string_view> imported_ops() {
  std::vector<std::string_view> ops;
  for (const auto& [op, row] : all_importers()) {
    ops.push_back(op);
  }
  return ops;
}

Exprs import_op(std::string_view op, Region& region, Exprs inputs, const Attributes& attributes,
                bool is_complex) {
  require(has_importer(op), "the op {} is not supported", op);
  if (!all_importers().contains(op))
    return import_extension(*find_extension(op), inputs, attributes);
  const Importer& row = all_importers().at(op);
  require(!is_complex || row.complex != Complex::refused, "complex operands are not supported");
  for (Expr& input : inputs) {
    if (input) input = region.adopt(input);
  }
  Operation operation(region, std::move(inputs), attributes);
  Exprs outputs = is_complex && row.complex == Complex::by_parts ? import_by_parts(row, operation)
                                                                 : Exprs(row.import(operation));
  operation.require_all_read();
  return outputs;
}

Exprs import_serialized(const std::string& node, Region& region, const Exprs& inputs) {
  proto::Node parsed;
  require(parsed.ParseFromString(node), "its TensorFlow node is damaged");
  return import_op(parsed.op(), region, inputs, attributes_of(parsed),
                   has_complex_operands(parsed));
}

}  // namespace decant::tensorflow
