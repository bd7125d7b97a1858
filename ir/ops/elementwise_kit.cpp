#include "decant/ir/ops/elementwise_kit.h"

#include <algorithm>

namespace decant::elementwise {

ValueType infer_broadcast(const Inference& in, Domain domain) {
  const ElementType element = in.common_element();
  if (domain == Domain::booleans) {
    require(element == ElementType::boolean, "expected booleans, found {}", element);
  } else if (domain == Domain::integers) {
    require(!is_float(element) && !is_object(element), "expected integers, found {}", element);
  } else {
    require(!is_object(element), "expected numbers, found {}", element);
  }
  return {element, in.count() == 1 ? in.shape(0) : broadcast(in.shape(0), in.shape(1))};
}

Tensor operand(const Evaluation& run, size_t input, ElementType wide) {
  return broadcast_to(convert(run.inputs[input], wide), run.outputs[0].dims());
}

void follow_values(const Inference& in, ValueType& output, Dim (*rule)(const Dims& operands)) {
  const auto has_values = [](const ValueType* type) { return type->values.has_value(); };
  if (!output.can_have_values() || std::ranges::none_of(in.inputs, has_values)) return;
  if (!std::ranges::all_of(in.inputs, &ValueType::can_have_values)) return;
  // The op's `evaluate` is exact where this is not, and is run on constants anyway.
  if (std::ranges::all_of(in.inputs, [](auto* type) { return type->constant.has_value(); })) return;

  const Ints dims = output.shape.to_ints();
  std::vector<Dims> operands(element_count(dims));
  for (size_t input = 0; input < in.count(); ++input) {
    const Dims values = *in.dims(input);
    const Tensor own = Tensor::of(in.shape(input).to_ints(), iota(0, std::ssize(values)));
    const Tensor positions = broadcast_to(own, dims);
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i].push_back(values[positions.data<int64_t>()[i]]);
    }
  }
  output.values.emplace(operands.size());
  std::ranges::transform(operands, output.values->begin(), rule);
}

}  // namespace decant::elementwise
