#include "decant/frontends/openvino/layer.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"

// Other revisions of the graph's own ops, and the places where OpenVINO's defaults are not ours.

namespace decant::openvino {
namespace {

Values import_constant(Layer& layer) {
  const ElementType type = layer.get(attr::element_type);
  const Ints dims = layer.get(attr::shape).to_ints();
  const int64_t offset = layer.get(Attr<int64_t>{"offset"});
  const int64_t size = layer.get(Attr<int64_t>{"size"});
  return {layer.constant(layer.weights.constant(type, dims, offset, size))};
}

Values import_divide(Layer& layer) { return layer.as(ops::Divide, {{attr::rounds_down, true}}); }

/// A slope of rank 1 that matches the channels applies along them.
Values import_prelu(Layer& layer) {
  const Value* x = layer.input(0);
  Value* slope = layer.input(1);
  if (slope->rank() == 1 && x->rank() > 2 && may_equal(slope->shape()[0], x->shape()[1])) {
    layer.inputs[1] = layer.unsqueeze(slope, iota(1, x->rank() - 1));
  }
  return layer.as(ops::PRelu);
}

}  // namespace

std::vector<Upgrade> revision_upgrades() {
  return {
      {"Const", 1, latest_opset, import_constant},
      {"Constant", 1, latest_opset, import_constant},
      {"Divide", 1, latest_opset, import_divide},
      {"PRelu", 1, latest_opset, import_prelu},
  };
}

}  // namespace decant::openvino
