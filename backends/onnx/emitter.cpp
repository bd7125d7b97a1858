#include "decant/backends/onnx/emitter.h"

#include "decant/ir/convert.h"
#include "decant/ir/region.h"

namespace decant::onnx {
namespace {

const Constant* small_constant(const Value* value) {
  const Constant* constant = value->constant();
  return constant && constant->size() <= max_tracked_elements ? constant : nullptr;
}

}  // namespace

Name Emitter::ints(const Ints& numbers) { return constant(vector_tensor(numbers)); }

Name Emitter::scalar(double number, ElementType type) {
  return constant(convert(Tensor::of({}, Reals{number}), type));
}

Name Emitter::cast(const Name& x, ElementType from, ElementType to) {
  return from == to ? x : op("Cast", {x}, {{"to", to}});
}

Name Emitter::as(const Value* value, ElementType type) {
  const Constant* known = small_constant(value);
  if (known && known->type() != type) return constant(convert(known->load(), type));
  return cast(name_of(value), value->element(), type);
}

Name Emitter::as_vector(const Value* value, ElementType type) {
  if (value->shape().has_rank() && value->rank() == 1) return as(value, type);
  const Constant* known = small_constant(value);
  if (known) return constant(convert(known->load(), type).reshaped({known->size()}));
  return op("Reshape", {as(value, type), ints({-1})});
}

Name Emitter::as_scalar(const Value* value, ElementType type) {
  if (value->shape() == Shape()) return as(value, type);
  const Constant* known = small_constant(value);
  if (known) return constant(convert(known->load(), type).reshaped({}));
  return op("Reshape", {as(value, type), ints({})});
}

Exporter direct(const OpDef& op, std::string_view onnx_name) {
  const auto emit = [name = onnx_name.empty() ? op.name : onnx_name](Emitter& to,
                                                                     const Node& node) {
    Names inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(to.name_of(input));
    }
    return to.op(name, inputs);
  };
  return {&op, emit};
}

Ints constant_input(const Node& node, size_t input, std::string_view what) {
  const std::optional<Ints> numbers = node.input(input)->ints();
  require(numbers.has_value(), "ONNX needs its {} to be constant", what);
  return *numbers;
}

}  // namespace decant::onnx
