#include "decant/ir/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/ops/elementwise_kit.h"

namespace decant::ops {
namespace {

ValueTypes infer_fake_quantize(const Inference& in) {
  require(in.attrs[attr::levels] > 1, "it needs at least 2 levels");
  Shape shape = in.shape(0);
  for (size_t limit = 1; limit < in.count(); ++limit) {
    shape = broadcast(shape, in.shape(limit));
  }
  return {{in.common_float(), shape}};
}

void evaluate_fake_quantize(const Evaluation& run) {
  Tensors operands;
  for (size_t input = 0; input < run.inputs.size(); ++input) {
    operands.push_back(elementwise::operand(run, input, ElementType::f64));
  }
  const auto steps = static_cast<double>(run.attrs[attr::levels] - 1);
  const Tensor result(ElementType::f64, run.outputs[0].dims());
  for (int64_t i = 0; i < result.size(); ++i) {
    const auto at = [&](size_t input) { return operands[input].data<double>()[i]; };
    const double x = at(0);
    const double low = at(1);
    const double high = at(2);
    double fraction = std::nearbyint((x - low) / (high - low) * steps) / steps;
    if (x <= std::min(low, high)) fraction = 0;
    if (x > std::max(low, high)) fraction = 1;
    result.data<double>()[i] = std::lerp(at(3), at(4), fraction);
  }
  run.store(result);
}

}  // namespace

const OpDef& FakeQuantize = define({
    .name = "FakeQuantize",
    .opset = 1,
    .inputs = {5},
    .backend_attrs = {attr::levels, {attr::auto_broadcast, AutoBroadcast::numpy}},
    .traits = {.elementwise = true, .first_exact_input = 0},
    .infer = infer_fake_quantize,
    .evaluate = evaluate_fake_quantize,
});

}  // namespace decant::ops
