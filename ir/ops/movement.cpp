#include "decant/ir/ops/movement.h"

#include <algorithm>
#include <utility>

#include "decant/ir/convert.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/strided.h"

namespace decant {

SliceRange resolve_slice(const Dim& size, const Dim& start, const Dim& stop, int64_t step) {
  require(step != 0, "a step is 0");
  // Exporters write "to the end" as a huge number. No axis reaches this one.
  constexpr int64_t far = int64_t{1} << 56;
  const auto place = [&](const Dim& bound, const Dim& lowest, const Dim& highest) {
    const std::optional<bool> from_back = is_less(bound, 0);
    if (!from_back) return Dim::any_integer();
    if (is_less(bound, far) == false || (*from_back && bound + size == highest)) return highest;
    if (is_less(bound, -far) == true) return min(lowest, highest);
    return min(max(*from_back ? bound + size : bound, lowest), highest);
  };
  step = std::clamp(step, -far, far);
  if (step > 0) {
    const Dim first = place(start, 0, size);
    return {first, max(ceil_div(place(stop, 0, size) - first, step), 0)};
  }
  const Dim first = place(start, 0, size - 1);
  return {first, max(ceil_div(first - place(stop, -1, size - 1), -step), 0)};
}

namespace ops {
namespace {

ValueType with_unknown_sizes(const ValueType& type) {
  if (!type.shape.has_rank()) return type.with_shape(type.shape);
  return type.with_shape(Shape::unknown_of_rank(type.shape.rank()));
}

Ints transpose_order(Ints order, int64_t rank) {
  if (order.empty()) {
    order = iota(0, rank);
    std::ranges::reverse(order);
  }
  require(std::ssize(order) == rank, "the order {} does not suit {} axes", order, rank);
  return normalize_axes(order, rank);
}

ValueTypes infer_transpose(const Inference& in) {
  const std::optional<Ints> order = in.ints(1);
  if (!order || (!in.ranked() && order->empty())) return {with_unknown_sizes(in[0])};
  if (!in.ranked()) return {in[0].with_shape(Shape::unknown_of_rank(std::ssize(*order)))};
  Dims dims;
  for (const int64_t axis : transpose_order(*order, in.shape(0).rank())) {
    dims.push_back(in.shape(0)[axis]);
  }
  return {in[0].with_shape(dims)};
}

void evaluate_transpose(const Evaluation& run) {
  run.outputs[0] = transposed(run.inputs[0], transpose_order(run.ints(1), run.inputs[0].rank()));
}

ValueTypes infer_concat(const Inference& in) {
  in.common_element();
  ValueType output = in[0].with_shape(Shape::unranked());
  std::optional<Dims> dims;
  Dim total = 0;
  int64_t axis = 0;
  for (const ValueType* part : in.inputs) {
    if (is_object(output.element)) output = generalize(output, *part);
    if (!part->shape.has_rank()) {
      total = total + Dim::unknown();
      continue;
    }
    if (!dims) dims = part->shape.dims();
    require(part->shape.rank() == std::ssize(*dims), "the parts differ in rank");
    axis = normalize_axis(in.attrs[attr::axis], part->shape.rank());
    total = total + part->shape[axis];
    for (int64_t other = 0; other < part->shape.rank(); ++other) {
      if (other == axis) continue;
      const std::optional<Dim> size = merge((*dims)[other], part->shape[other]);
      require(size.has_value(), "the parts differ on axis {}", other);
      (*dims)[other] = *size;
    }
  }
  if (!dims) return {output};
  (*dims)[axis] = total;
  return {output.with_shape(*dims)};
}

/// Calls `copy(part, index in the part, index in the whole, count)` for each run of elements that
/// the parts of `whole` along `axis` have in it.
template <class Copy>
void for_each_run(const Tensor& whole, std::span<const Tensor> parts, int64_t axis, Copy copy) {
  const AroundAxis around(whole.dims(), axis);
  int64_t position = 0;
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (const Tensor& part : parts) {
      const int64_t count = part.dim(axis) * around.inner;
      copy(part, outer * count, position, count);
      position += count;
    }
  }
}

void evaluate_concat(const Evaluation& run) {
  const Tensor& whole = run.outputs[0];
  for_each_run(whole, run.inputs, run.attrs[attr::axis],
               [&](const Tensor& part, int64_t in_part, int64_t in_whole, int64_t count) {
                 copy_elements(part, in_part, whole, in_whole, count);
               });
}

ValueTypes infer_split(const Inference& in) {
  require(in.shape(2).is_static(), "the number of parts must be fixed");
  const std::optional<int64_t> given_axis = in.integer(1);
  std::optional<Dims> lengths = in.dims(2);
  if (!given_axis || !lengths || !in.ranked()) {
    return ValueTypes(element_count(in.shape(2).to_ints()), with_unknown_sizes(in[0]));
  }
  Dims dims = in.shape(0).dims();
  Dim& size = dims[normalize_axis(*given_axis, std::ssize(dims))];
  require(std::ranges::count(*lengths, -1) <= 1, "more than one length is -1");
  const auto rest = std::ranges::find(*lengths, -1);
  Dim left = size;
  for (Dim& length : *lengths) {
    if (length == -1) continue;
    length = as_size(length);
    left = left - length;
  }
  if (rest != lengths->end()) *rest = std::exchange(left, 0);
  require(may_equal(left, 0), "the lengths add up to {}, not {}", size - left, size);

  ValueTypes parts;
  for (const Dim& length : *lengths) {
    size = length;
    parts.push_back(in[0].with_shape(dims));
  }
  return parts;
}

void evaluate_split(const Evaluation& run) {
  const Tensor& whole = run.inputs[0];
  for_each_run(whole, run.outputs, to_integer(run.inputs[1]),
               [&](const Tensor& part, int64_t in_part, int64_t in_whole, int64_t count) {
                 copy_elements(whole, in_whole, part, in_part, count);
               });
}

ValueTypes infer_slice(const Inference& in) {
  const std::optional<Dims> starts = in.dims(1);
  const std::optional<Dims> stops = in.dims(2);
  const std::optional<Ints> steps = in.ints(3);
  if (!in.ranked() || !starts || !stops) return {with_unknown_sizes(in[0])};
  const std::optional<Ints> axes = in.count() > 4 ? in.ints(4) : iota(0, std::ssize(*starts));
  if (!axes) return {with_unknown_sizes(in[0])};
  const size_t count = axes->size();
  require(starts->size() == count && stops->size() == count && (!steps || steps->size() == count),
          "starts, stops, steps and axes differ in length");

  Dims dims = in.shape(0).dims();
  const Ints sliced = normalize_axes(*axes, std::ssize(dims));
  for (size_t i = 0; i < count; ++i) {
    Dim& size = dims[sliced[i]];
    size =
        steps ? resolve_slice(size, (*starts)[i], (*stops)[i], (*steps)[i]).count : Dim::unknown();
  }
  return {in[0].with_shape(dims)};
}

void evaluate_slice(const Evaluation& run) {
  const Tensor& data = run.inputs[0];
  const Ints starts = run.ints(1);
  const Ints stops = run.ints(2);
  const Ints steps = run.ints(3);
  const Ints axes = run.inputs.size() > 4 ? run.ints(4) : iota(0, std::ssize(starts));
  Ints strides = strides_of(data.dims());
  int64_t start = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], data.rank());
    const SliceRange range = resolve_slice(data.dim(axis), starts[i], stops[i], steps[i]);
    start += range.first.value() * strides[axis];
    if (range.count != 1) strides[axis] *= steps[i];
  }
  run.outputs[0] = gather_strided(data, run.outputs[0].dims(), strides, start);
}

ValueTypes infer_pad(const Inference& in) {
  if (in.count() > 3)
    require(in[3].element == in[0].element, "the value must have the data's type");
  const std::optional<Dims> before = in.dims(1);
  const std::optional<Dims> after = in.dims(2);
  if (!in.shape(0).has_rank() || !before || !after) return {with_unknown_sizes(in[0])};
  Dims dims = in.shape(0).dims();
  require(before->size() == dims.size() && after->size() == dims.size(),
          "expected one pad per axis at each end");
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = dims[axis] + (*before)[axis] + (*after)[axis];
  }
  return {in[0].with_shape(dims)};
}

/// Where a place outside [0, size) reads from; `size` stands for the constant.
int64_t pad_source(PadMode mode, int64_t place, int64_t size) {
  if (place >= 0 && place < size) return place;
  if (mode == PadMode::constant) return size;
  require(size > 0, "an empty axis can only be padded with a constant");
  if (mode == PadMode::edge || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t repeated_edge = mode == PadMode::symmetric ? 1 : 0;
  const int64_t period = 2 * (size - 1 + repeated_edge);
  const int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase - repeated_edge;
}

void evaluate_pad(const Evaluation& run) {
  const PadMode mode = run.attrs[attr::pad_mode];
  const Ints before = run.ints(1);
  const Ints after = run.ints(2);
  Tensor data = run.inputs[0];
  const Tensor filler = run.inputs.size() > 3 ? run.inputs[3] : Tensor::zeros(data.type(), {});
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t size = data.dim(axis);
    Ints sources = iota(-before[axis], size + after[axis]);
    for (int64_t& place : sources) {
      place = pad_source(mode, place, size);
    }
    if (mode == PadMode::constant) {
      Ints slab = data.dims();
      slab[axis] = 1;
      data = compute(Concat, {data, broadcast_to(filler.reshaped({}), slab)}, {{attr::axis, axis}});
    }
    data = compute(Gather,
                   {data, Tensor::of({std::ssize(sources)}, sources), Tensor::of({}, Ints{axis})});
  }
  run.outputs[0] = data;
}

template <class List>
List with_leading_ones(List list, size_t length) {
  list.insert(list.begin(), std::max(length, list.size()) - list.size(), 1);
  return list;
}

ValueTypes infer_tile(const Inference& in) {
  const std::optional<Dims> given = in.dims(1);
  if (!given || !in.ranked()) return {in[0].with_shape(Shape::unranked())};
  Dims dims = with_leading_ones(in.shape(0).dims(), given->size());
  const Dims repeats = with_leading_ones(*given, dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = dims[axis] * as_size(repeats[axis]);
  }
  return {in[0].with_shape(dims)};
}

void evaluate_tile(const Evaluation& run) {
  const Ints& tiled = run.outputs[0].dims();
  const Ints own = with_leading_ones(run.inputs[0].dims(), tiled.size());
  const Ints own_strides = strides_of(own);
  Ints dims;
  Ints strides;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    dims.insert(dims.end(), {tiled[axis] / own[axis], own[axis]});
    strides.insert(strides.end(), {0, own_strides[axis]});
  }
  run.outputs[0] = gather_strided(run.inputs[0], dims, strides).reshaped(tiled);
}

constexpr Traits moves_data = {.moves_data = true};

}  // namespace

const OpDef& Transpose = define({
    .name = "Transpose",
    .opset = 1,
    .inputs = {2},
    .traits = moves_data,
    .infer = infer_transpose,
    .evaluate = evaluate_transpose,
});

const OpDef& Concat = define({
    .name = "Concat",
    .opset = 1,
    .inputs = {1, Arity::any},
    .backend_attrs = {attr::axis},
    .traits = moves_data,
    .infer = infer_concat,
    .evaluate = evaluate_concat,
});

const OpDef& VariadicSplit = define({
    .name = "VariadicSplit",
    .opset = 1,
    .inputs = {3},
    .traits = moves_data,
    .infer = infer_split,
    .evaluate = evaluate_split,
});

const OpDef& Slice = define({
    .name = "Slice",
    .opset = 8,
    .inputs = {4, 5},
    .traits = moves_data,
    .infer = infer_slice,
    .evaluate = evaluate_slice,
});

const OpDef& Pad = define({
    .name = "Pad",
    .opset = 12,
    .inputs = {3, 4},
    .backend_attrs = {{attr::pad_mode, PadMode::constant}},
    .infer = infer_pad,
    .evaluate = evaluate_pad,
});

const OpDef& Tile = define({
    .name = "Tile",
    .opset = 1,
    .inputs = {2},
    .traits = moves_data,
    .infer = infer_tile,
    .evaluate = evaluate_tile,
});

}  // namespace ops
}  // namespace decant
