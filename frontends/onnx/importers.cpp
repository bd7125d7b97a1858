#include "decant/frontends/onnx/importers.h"

#include <algorithm>

#include "decant/ir/extension.h"

namespace decant::onnx {
namespace {

std::pair<std::string_view, int64_t> key_of(const Importer& row) { return {row.op, row.since}; }

Importers gather_families() {
  Importers rows;
  for (const auto family : {
           attention_importers,
           control_flow_importers,
           elementwise_importers,
           fourier_importers,
           generator_importers,
           indexing_importers,
           linear_algebra_importers,
           microsoft_attention_importers,
           microsoft_fused_importers,
           microsoft_quantized_importers,
           movement_importers,
           normalization_importers,
           quantization_importers,
           recurrent_importers,
           reduction_importers,
           resize_importers,
           sequence_importers,
           shape_importers,
           text_importers,
           vision_importers,
           window_importers,
       }) {
    std::ranges::move(family(), std::back_inserter(rows));
  }
  std::ranges::sort(rows, {}, key_of);
  return rows;
}

}  // namespace

ImportFunction direct(const OpDef& op, size_t inputs) {
  return [&op, inputs](NodeReader& node) {
    Operands operands;
    for (size_t i = 0; i < inputs; ++i) {
      operands.emplace_back(node.input(i));
    }
    return build_all(op, operands);
  };
}

Exprs import_extension(NodeReader& node, const OpDef& op) {
  Attributes attrs;
  for (const AttrSpec& spec : op.backend_attrs) {
    const auto take = [&]<class T>(const T* value) {
      if (value) attrs.set({spec.name, as_attribute(spec, *value)});
    };
    if (spec.kind == attr_kind<std::string>() || !spec.choices.empty()) {
      take(node.find<std::string>(spec.ir_name));
    } else if (spec.kind == attr_kind<bool>() || spec.kind == attr_kind<int64_t>()) {
      take(node.find<int64_t>(spec.ir_name));
    }
    if (spec.kind == attr_kind<double>()) take(node.find<double>(spec.ir_name));
    if (spec.kind == attr_kind<Ints>()) take(node.find<Ints>(spec.ir_name));
    if (spec.kind == attr_kind<Reals>()) take(node.find<Reals>(spec.ir_name));
    if (spec.kind == attr_kind<Strings>()) take(node.find<Strings>(spec.ir_name));
  }
  const Exprs inputs = node.inputs();
  return build_all(op, Operands(inputs.begin(), inputs.end()), attrs);
}

const Importers& all_importers() {
  static const Importers rows = gather_families();
  return rows;
}

const Importer* find_importer(std::string_view op, int64_t opset) {
  const Importers& rows = all_importers();
  const auto after = std::ranges::upper_bound(rows, std::pair(op, opset), {}, key_of);
  return after != rows.begin() && after[-1].op == op ? &after[-1] : nullptr;
}

}  // namespace decant::onnx
