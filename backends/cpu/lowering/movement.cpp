// Ops that move elements of any type. Most only make a new view.
#include "decant/ir/ops/movement.h"

#include <algorithm>

#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/strided.h"

namespace decant::cpu {
namespace {

std::optional<Views> plan_reshape(Planner& planner, const Call& call) {
  // A shape that is inferred without the contents of an input leaves those to be checked.
  for (size_t input = 1; input < call.inputs.size(); ++input) {
    if (!call.known[input].constant) return std::nullopt;
  }
  return Views{planner.reshape(call.inputs[0], call.dims())};
}

std::optional<Views> plan_broadcast(Planner&, const Call& call) {
  if (!call.known[1].constant) return std::nullopt;
  return Views{call.inputs[0].broadcast(call.dims())};
}

std::optional<Views> plan_transpose(Planner&, const Call& call) {
  const View& data = call.inputs[0];
  std::optional<Ints> order = call.known.ints(1);
  if (!order) return std::nullopt;
  if (order->empty()) {
    order = row_major(data.rank());
    std::ranges::reverse(*order);
  }
  return Views{data.transposed(normalize_axes(*order, data.rank()))};
}

std::optional<Views> plan_slice(Planner&, const Call& call) {
  View view = call.inputs[0];
  const std::optional<Ints> starts = call.known.ints(1);
  const std::optional<Ints> stops = call.known.ints(2);
  const std::optional<Ints> steps = call.known.ints(3);
  if (!starts || !stops || !steps) return std::nullopt;
  const std::optional<Ints> axes =
      call.inputs.size() > 4 ? call.known.ints(4) : iota(0, std::ssize(*starts));
  if (!axes) return std::nullopt;
  for (size_t index = 0; index < axes->size(); ++index) {
    const int64_t axis = normalize_axis((*axes)[index], view.rank());
    const SliceRange range =
        resolve_slice(view.dims[axis], (*starts)[index], (*stops)[index], (*steps)[index]);
    view = view.sliced(axis, range.first.value(), range.count.value(), (*steps)[index]);
  }
  return Views{view};
}

std::optional<Views> plan_split(Planner&, const Call& call) {
  const View& data = call.inputs[0];
  const std::optional<int64_t> given_axis = call.known.integer(1);
  if (!given_axis || !call.known[2].constant) return std::nullopt;
  const int64_t axis = normalize_axis(*given_axis, data.rank());
  Views parts;
  int64_t first = 0;
  for (const Ints& dims : call.output_dims) {
    parts.push_back(data.sliced(axis, first, dims[axis]));
    first += dims[axis];
  }
  return parts;
}

// The view of which the parts are consecutive slices, if there is one.
std::optional<View> rejoined(const Views& parts, int64_t axis, const Ints& dims) {
  View whole = parts.front();
  whole.dims = dims;
  int64_t first = 0;
  for (const View& part : parts) {
    if (!part.lies_at(whole.sliced(axis, first, part.dims[axis]))) return std::nullopt;
    first += part.dims[axis];
  }
  return whole;
}

std::optional<Views> plan_concat(Planner& planner, const Call& call) {
  const View& largest = *std::ranges::max_element(call.inputs, {}, &View::size);
  const int64_t axis = normalize_axis(call.attrs()[attr::axis], largest.rank());
  if (const std::optional<View> whole = rejoined(call.inputs, axis, call.dims()))
    return Views{*whole};
  const View result = planner.has_placed_parts()
                          ? planner.allocate_images(call.dims())
                          : planner.allocate(call.dims(), largest.order(), largest.type);
  int64_t first = 0;
  for (const View& part : call.inputs) {
    planner.copy(part, result.sliced(axis, first, part.dims[axis]));
    first += part.dims[axis];
  }
  return Views{result};
}

std::optional<Views> plan_tile(Planner& planner, const Call& call) {
  if (!call.known[1].constant) return std::nullopt;
  const Ints& dims = call.dims();
  Ints own_dims = call.inputs[0].dims;
  own_dims.insert(own_dims.begin(), dims.size() - own_dims.size(), 1);
  const View data = call.inputs[0].broadcast(own_dims);
  // Each axis becomes two: the repetitions, which do not move the source, and the original.
  View repeated{data.buffer, data.offset, data.type};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    repeated.dims.insert(repeated.dims.end(), {dims[axis] / own_dims[axis], own_dims[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, data.strides[axis]});
  }
  return Views{planner.reshape(repeated, dims)};
}

// What the padding on one side of an axis is copied from, within the padded tensor.
View padding_source(const View& padded, int64_t axis, PadMode mode, int64_t edge, int64_t count,
                    bool before) {
  if (mode == PadMode::edge) return padded.sliced(axis, edge, count, 0);
  const int64_t skip = mode == PadMode::reflect ? 1 : 0;
  return padded.sliced(axis, before ? edge + skip + count - 1 : edge - skip, count, -1);
}

std::optional<Views> plan_pad(Planner& planner, const Call& call) {
  const View& data = call.inputs[0];
  const PadMode mode = call.attrs()[attr::pad_mode];
  const std::optional<Ints> before = call.known.ints(1);
  const std::optional<Ints> after = call.known.ints(2);
  if (!before || !after || data.size() == 0) return std::nullopt;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const auto [least, most] = std::minmax((*before)[axis], (*after)[axis]);
    if (least < 0 || (mode != PadMode::constant && most >= data.dims[axis])) return std::nullopt;
  }
  const View filler = call.inputs.size() > 3
                          ? planner.reshape(call.inputs[3], {})
                          : planner.constant(std::make_shared<Known>(Tensor::zeros(data.type, {})));

  const View result = planner.allocate(call.dims(), data.order(), data.type);
  Views regions{result};  // each is the one before it without the padding of one more axis
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    regions.push_back(regions.back().sliced(axis, (*before)[axis], data.dims[axis]));
  }
  planner.copy(data, regions.back());
  for (int64_t axis = data.rank() - 1; axis >= 0; --axis) {
    const View& padded = regions[axis];
    const int64_t end = (*before)[axis] + data.dims[axis];
    for (const bool is_before : {true, false}) {
      const int64_t count = (is_before ? *before : *after)[axis];
      const int64_t edge = is_before ? count : end - 1;
      const View target = padded.sliced(axis, is_before ? 0 : end, count);
      planner.copy(mode == PadMode::constant
                       ? filler.broadcast(target.dims)
                       : padding_source(padded, axis, mode, edge, count, is_before),
                   target);
    }
  }
  return Views{result};
}

}  // namespace

Rule movement_rule(const Node& node) {
  if (node.op().traits.reshapes) return plan_reshape;
  if (node.is(ops::Broadcast)) return plan_broadcast;
  if (node.is(ops::Transpose)) return plan_transpose;
  if (node.is(ops::Slice)) return plan_slice;
  if (node.is(ops::VariadicSplit)) return plan_split;
  if (node.is(ops::Concat)) return plan_concat;
  if (node.is(ops::Tile)) return plan_tile;
  if (node.is(ops::Pad)) return plan_pad;
  return {};
}

}  // namespace decant::cpu
