#include "decant/ir/op.h"

#include <algorithm>

#include "decant/ir/convert.h"

namespace decant {
namespace {

using InputTypes = std::span<const ValueType* const>;

ValueTypes infer_types(const OpDef& op, const Attributes& attrs, InputTypes inputs) {
  const Arity arity = op.inputs;
  if (inputs.size() < arity.min || inputs.size() > arity.max) {
    const std::string more = arity.max == Arity::any ? " or more" : concat(" to {}", arity.max);
    fail("expected {}{} inputs, found {}", arity.min, arity.min == arity.max ? "" : more,
         inputs.size());
  }
  return op.infer({attrs, inputs});
}

Tensors evaluate_as(const ValueTypes& types, const OpDef& op, const Attributes& attrs,
                    std::span<const Tensor> inputs) {
  require(op.evaluate || op.traits.reshapes, "{} cannot run here", op.name);
  if (op.traits.reshapes) return {inputs[0].reshaped(types[0].shape.to_ints())};
  Tensors outputs;
  bool has_work = types.empty();
  for (const ValueType& type : types) {
    const bool known = type.shape.is_static();
    outputs.emplace_back(type.element, known ? type.shape.to_ints() : Ints{0});
    has_work |= !known || outputs.back().size() > 0;
  }
  if (has_work) op.evaluate({attrs, inputs, outputs});
  return outputs;
}

bool is_small(const ValueType& type) {
  return type.shape.is_static() && !is_object(type.element) &&
         is_less(max_tracked_elements, product(type.shape.dims())) == false;
}

bool is_small_constant(const ValueType* type) { return type->constant && is_small(*type); }

/// Follows symbolic values through an op that only moves them, by running it on their positions.
void move_values(const OpDef& op, const Attributes& attrs, InputTypes inputs, ValueTypes& outputs) {
  if (!std::ranges::all_of(outputs, &ValueType::can_have_values)) return;
  const size_t data_inputs = op.inputs.max == Arity::any ? inputs.size() : 1;
  const auto has_values = [](const ValueType* type) { return type->values.has_value(); };
  if (std::ranges::none_of(inputs.first(data_inputs), has_values)) return;

  Dims pool;
  Tensors arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i >= data_inputs) {
      if (!is_small_constant(inputs[i])) return;
      arguments.push_back(inputs[i]->constant->load());
      continue;
    }
    if (!inputs[i]->can_have_values()) return;
    const Dims values = *Inference{attrs, inputs}.dims(i);
    const Ints positions = iota(std::ssize(pool), std::ssize(pool) + std::ssize(values));
    arguments.push_back(Tensor::of(inputs[i]->shape.to_ints(), positions));
    pool.insert(pool.end(), values.begin(), values.end());
  }
  const Tensors moved = evaluate(op, arguments, attrs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Dims& values = outputs[i].values.emplace();
    for (const int64_t position : moved[i].elements<int64_t>()) {
      values.push_back(pool[position]);
    }
  }
}

void fold_small(const OpDef& op, const Attributes& attrs, InputTypes inputs, ValueTypes& outputs) {
  Tensors arguments;
  for (const ValueType* input : inputs) {
    arguments.push_back(input->constant->load());
  }
  const Tensors results = evaluate_as(outputs, op, attrs, arguments);
  std::ranges::transform(results, outputs.begin(), ValueType::of);
}

/// Symbolic values that all turn out to be numbers make a constant.
void settle(ValueType& type) {
  if (type.constant || !type.values) return;
  if (!std::ranges::all_of(*type.values, &Dim::is_static)) return;
  Ints numbers(type.values->size());
  std::ranges::transform(*type.values, numbers.begin(), &Dim::value);
  type = ValueType::of(convert(Tensor::of(type.shape.to_ints(), numbers), type.element));
}

}  // namespace

bool Inference::ranked() const {
  return std::ranges::all_of(inputs, [](const ValueType* type) { return type->shape.has_rank(); });
}

std::optional<Ints> Inference::ints(size_t input) const {
  require_integer(input);
  if (!inputs[input]->constant) return std::nullopt;
  return to_vector<int64_t>(inputs[input]->constant->load());
}

std::optional<int64_t> Inference::integer(size_t input) const {
  require_integer(input);
  if (!inputs[input]->constant) return std::nullopt;
  return to_integer(inputs[input]->constant->load());
}

std::optional<double> Inference::real(size_t input) const {
  if (!inputs[input]->constant) return std::nullopt;
  return to_real(inputs[input]->constant->load());
}

std::optional<Dims> Inference::dims(size_t input) const {
  const ValueType& type = *inputs[input];
  if (type.values) return type.values;
  if (type.element != ElementType::boolean) {
    if (const auto numbers = ints(input)) return Dims(numbers->begin(), numbers->end());
  }
  if (!is_small(type)) return std::nullopt;
  Dims unknowns(product(type.shape.dims()).value());
  std::ranges::generate(unknowns, Dim::any_integer);
  return unknowns;
}

ElementType Inference::common_element(size_t first, size_t last) const {
  const ElementType element = inputs[first]->element;
  for (size_t i = first + 1; i < std::min(last, count()); ++i) {
    require(inputs[i]->element == element, "inputs {} and {} must have one type, found {} and {}",
            first, i, element, inputs[i]->element);
  }
  return element;
}

ElementType Inference::common_float(size_t first, size_t last) const {
  const ElementType element = common_element(first, last);
  require(is_float(element), "input {} must be floating-point, found {}", first, element);
  return element;
}

void Inference::require_integer(size_t input) const {
  require(is_integer(inputs[input]->element), "input {} must be an integer, found {}", input,
          inputs[input]->element);
}

Tensor Evaluation::reals(size_t input) const { return convert(inputs[input], ElementType::f64); }

Ints Evaluation::ints(size_t input) const { return to_vector<int64_t>(inputs[input]); }

void Evaluation::store(const Tensor& result, size_t output) const {
  outputs[output] = convert(result, outputs[output].type());
}

ValueTypes infer(const OpDef& op, const Attributes& attrs, InputTypes inputs) {
  ValueTypes outputs = infer_types(op, attrs, inputs);
  if (op.traits.impure || inputs.empty() || outputs.empty()) return outputs;
  if (op.traits.reshapes) {
    if (!outputs[0].shape.is_static()) return outputs;
    outputs[0].values = inputs[0]->values;
    if (const auto& constant = inputs[0]->constant) {
      outputs[0].constant = constant->reshaped(outputs[0].shape.to_ints());
    }
    return outputs;
  }
  // An op with a body may loop for as long as it likes, so it is never run here.
  if (!has_body(attrs) && std::ranges::all_of(inputs, is_small_constant) &&
      std::ranges::all_of(outputs, is_small)) {
    fold_small(op, attrs, inputs, outputs);
  } else if (op.traits.moves_data) {
    move_values(op, attrs, inputs, outputs);
  }
  std::ranges::for_each(outputs, settle);
  return outputs;
}

Tensors evaluate(const OpDef& op, std::span<const Tensor> inputs, const Attributes& attrs) {
  if (attrs.size() < op.backend_attrs.size()) {
    return evaluate(op, inputs, complete_attributes(op, attrs));
  }
  ValueTypes types(inputs.size());
  std::vector<const ValueType*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    types[i] = ValueType::of(inputs[i]);
    pointers[i] = &types[i];
  }
  return evaluate_as(infer_types(op, attrs, pointers), op, attrs, inputs);
}

Tensor compute(const OpDef& op, const Tensors& inputs, const Attributes& attrs) {
  return evaluate(op, inputs, attrs)[0];
}

}  // namespace decant
