#include "decant/ir/ops/shapes.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/strided.h"

namespace decant {

Dim as_size(const Dim& value) {
  const Bounds bounds = value.bounds();
  require(bounds.max >= 0, "{} is not a size", value);
  return bounds.min < 0 ? Dim::unknown() : value;
}

namespace ops {
namespace {

ValueTypes infer_shape_of(const Inference& in) {
  const ElementType element = in.attrs[attr::output_type];
  require(element == ElementType::i64 || element == ElementType::i32, "a shape is i64 or i32");
  if (!in.ranked()) return {{element, {Dim::unknown({0, max_rank})}}};
  return {{element, {in.shape(0).rank()}, in.shape(0).dims()}};
}

/// product(numerator) / product(denominator), with equal factors cancelled first: a sum such as
/// `seq+past` divides out that way, where it would not once multiplied through.
Dim size_ratio(Dims numerator, const Dims& denominator) {
  Dim divisor = 1;
  for (const Dim& factor : denominator) {
    const auto same = std::ranges::find(numerator, factor);
    if (same != numerator.end()) {
      numerator.erase(same);
    } else {
      divisor = divisor * factor;
    }
  }
  return divisor == 0 ? 0 : floor_div(product(numerator), divisor);
}

ValueTypes infer_reshape(const Inference& in) {
  const std::optional<Dims> target = in.dims(1);
  if (!target) return {in[0].with_shape(Shape::unranked())};
  const Shape& own = in.shape(0);
  const bool special_zero = in.attrs[attr::special_zero];

  Dims dims;
  std::optional<int64_t> free_axis;
  for (const Dim& size : *target) {
    const int64_t axis = std::ssize(dims);
    if (size == -1) {
      require(!free_axis, "the target shape has more than one -1");
      free_axis = axis;
      dims.emplace_back(1);
    } else if (size == 0 && special_zero) {
      dims.push_back(own.has_rank() ? own[axis] : Dim::unknown());
    } else {
      dims.push_back(as_size(size));
    }
  }
  if (free_axis) dims[*free_axis] = own.has_rank() ? size_ratio(own.dims(), dims) : Dim::unknown();
  const Shape shape = dims;
  if (own.is_static() && shape.is_static()) {
    require(element_count(own.to_ints()) == element_count(shape.to_ints()),
            "{} elements do not fill the target shape {}", product(own.dims()),
            in.ints(1) ? to_string(*in.ints(1)) : to_string(shape));
  }
  return {in[0].with_shape(shape)};
}

/// The shape of `in[0]` with `sign` axes more for each element of `in[1]`, which are unknown.
ValueType with_unknown_axes(const Inference& in, int64_t sign) {
  if (!in.shape(0).has_rank() || !in.shape(1).is_static())
    return in[0].with_shape(Shape::unranked());
  const int64_t count = element_count(in.shape(1).to_ints());
  return in[0].with_shape(Shape::unknown_of_rank(in.shape(0).rank() + sign * count));
}

ValueTypes infer_squeeze(const Inference& in) {
  const std::optional<Ints> given = in.count() > 1 ? in.ints(1) : Ints{};
  if (!given) return {with_unknown_axes(in, -1)};
  const Shape& own = in.shape(0);
  if (!own.has_rank()) return {in[0].with_shape(own)};

  const Ints axes = normalize_axes(*given, own.rank());
  Dims dims;
  for (int64_t axis = 0; axis < own.rank(); ++axis) {
    const bool may_go = may_equal(own[axis], 1);
    if (axes.empty() && may_go && own[axis] != 1) return {in[0].with_shape(Shape::unranked())};
    const bool goes = axes.empty() ? may_go : contains(axes, axis);
    require(may_go || !goes, "axis {} has size {}, not 1", axis, own[axis]);
    if (!goes) dims.push_back(own[axis]);
  }
  return {in[0].with_shape(dims)};
}

ValueTypes infer_unsqueeze(const Inference& in) {
  const std::optional<Ints> given = in.ints(1);
  if (!given || !in.ranked()) return {with_unknown_axes(in, 1)};
  Dims dims = in.shape(0).dims();
  Ints axes = normalize_axes(*given, std::ssize(dims) + std::ssize(*given));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) {
    dims.insert(dims.begin() + axis, 1);
  }
  return {in[0].with_shape(dims)};
}

ValueTypes infer_broadcast(const Inference& in) {
  std::optional<Dims> sizes = in.dims(1);
  if (!sizes) return {in[0].with_shape(Shape::unranked())};
  std::ranges::transform(*sizes, sizes->begin(), as_size);
  const Shape target = *sizes;
  const Shape both = broadcast(target, in.shape(0));
  if (in.attrs[attr::broadcast_mode] == BroadcastMode::bidirectional) {
    return {in[0].with_shape(both)};
  }
  require(!both.has_rank() || std::ranges::equal(both.dims(), target.dims(), may_equal),
          "the shape {} does not stretch to {}", in.shape(0), target);
  return {in[0].with_shape(target)};
}

void evaluate_broadcast(const Evaluation& run) {
  run.outputs[0] = broadcast_to(run.inputs[0], run.outputs[0].dims());
}

Dim real_range_length(const Inference& in) {
  const auto start = in.real(0);
  const auto stop = in.real(1);
  const auto step = in.real(2);
  if (!start || !stop || !step) return Dim::unknown();
  const double length = std::ceil((*stop - *start) / *step);
  require(*step != 0 && length < 0x1p56, "a range from {} to {} by {} has no end", *start, *stop,
          *step);
  return static_cast<int64_t>(std::max(length, 0.0));
}

bool has_integer_inputs(const Inference& in) {
  return std::ranges::all_of(in.inputs, [](auto* type) { return is_integer(type->element); });
}

ValueTypes infer_range(const Inference& in) {
  const ElementType element = in.attrs[attr::output_type];
  if (!has_integer_inputs(in)) return {{element, {real_range_length(in)}}};
  const auto start = in.dims(0);
  const auto stop = in.dims(1);
  const auto step = in.integer(2);
  if (!start || !stop || !step) return {{element, {Dim::unknown()}}};
  require(start->size() == 1 && stop->size() == 1, "the bounds must be scalars");
  require(*step != 0, "the step is 0");
  const int64_t sign = *step > 0 ? 1 : -1;
  const Dim distance = (stop->front() - start->front()) * sign;
  return {{element, {max(ceil_div(distance, Dim(*step) * sign), 0)}}};
}

template <class T>
void fill_range(const Evaluation& run) {
  const T start = to_vector<T>(run.inputs[0])[0];
  const T step = to_vector<T>(run.inputs[2])[0];
  const Tensor result(element_type_of<T>(), run.outputs[0].dims());
  for (int64_t i = 0; i < result.size(); ++i) {
    result.data<T>()[i] = start + static_cast<T>(i) * step;
  }
  run.store(result);
}

void evaluate_range(const Evaluation& run) {
  if (is_float(run.outputs[0].type())) return fill_range<double>(run);
  fill_range<int64_t>(run);
}

}  // namespace

const OpDef& ShapeOf = define({
    .name = "ShapeOf",
    .opset = 3,
    .backend_attrs = {{attr::output_type, ElementType::i64}},
    .infer = infer_shape_of,
    .evaluate =
        [](const Evaluation& run) {
          run.store(Tensor::of({run.inputs[0].rank()}, run.inputs[0].dims()));
        },
});

const OpDef& Reshape = define({
    .name = "Reshape",
    .opset = 1,
    .inputs = {2},
    .backend_attrs = {{attr::special_zero, false}},
    .traits = {.reshapes = true},
    .infer = infer_reshape,
});

const OpDef& Squeeze = define({
    .name = "Squeeze",
    .opset = 1,
    .inputs = {1, 2},
    .traits = {.reshapes = true},
    .infer = infer_squeeze,
});

const OpDef& Unsqueeze = define({
    .name = "Unsqueeze",
    .opset = 1,
    .inputs = {2},
    .traits = {.reshapes = true},
    .infer = infer_unsqueeze,
});

const OpDef& Broadcast = define({
    .name = "Broadcast",
    .opset = 3,
    .inputs = {2},
    .backend_attrs = {{attr::broadcast_mode, BroadcastMode::numpy}},
    .traits = {.moves_data = true},
    .infer = infer_broadcast,
    .evaluate = evaluate_broadcast,
});

const OpDef& Range = define({
    .name = "Range",
    .opset = 4,
    .inputs = {3},
    .backend_attrs = {attr::output_type},
    .infer = infer_range,
    .evaluate = evaluate_range,
});

}  // namespace ops
}  // namespace decant
