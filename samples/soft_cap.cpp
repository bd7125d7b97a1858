// A user-defined op: limit * tanh(x / limit), which is SoftCap in ONNX's domain com.example.
//
//   decant convert model.onnx --extension libsoft_cap.so

#include <cmath>

#include "decant/backends/plugin/extension.h"

namespace {

using namespace decant;

constexpr Attr<double> limit{"limit"};

ValueTypes infer_soft_cap(const Inference& in) { return {{in.common_float(), in.shape(0)}}; }

void evaluate_soft_cap(const Evaluation& run) {
  const Tensor numbers = run.reals(0).clone();
  for (double& x : numbers.elements<double>()) {
    x = run.attrs[limit] * std::tanh(x / run.attrs[limit]);
  }
  run.store(numbers);
}

std::vector<OpDef> own_ops() {
  return {{
      .name = "com.example.SoftCap",
      .backend_attrs = {{limit, 30}},
      .traits = {.elementwise = true},
      .infer = infer_soft_cap,
      .evaluate = evaluate_soft_cap,
  }};
}

}  // namespace

const decant::ExtensionEntry* decant_extension() {
  static const decant::ExtensionEntry entry{.ops = own_ops};
  return &entry;
}
