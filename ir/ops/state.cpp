#include "decant/ir/ops/state.h"

namespace decant::ops {
namespace {

ValueTypes infer_read_value(const Inference& in) {
  const ValueType variable{in.attrs[attr::variable_type], in.attrs[attr::variable_shape]};
  require(in.count() == 0 || in[0].element == variable.element, "the variable is {}", variable);
  return {variable};
}

}  // namespace

const OpDef& ReadValue = define({
    .name = "ReadValue",
    .opset = 6,
    .inputs = {0, 1},
    .backend_attrs = {attr::variable_id, attr::variable_type, attr::variable_shape},
    .traits = {.impure = true, .has_effect = true},
    .infer = infer_read_value,
});

const OpDef& Assign = define({
    .name = "Assign",
    .opset = 6,
    .backend_attrs = {attr::variable_id},
    .traits = {.impure = true, .has_effect = true},
    .infer = [](const Inference& in) -> ValueTypes { return {in[0].with_shape(in.shape(0))}; },
});

}  // namespace decant::ops
