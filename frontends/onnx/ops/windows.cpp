// Convolutions, pools and their inverses.

#include "decant/frontends/onnx/ops/windows.h"

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/window.h"

namespace decant::onnx {
namespace {

Ints read_list(NodeReader& node, std::string_view name, int64_t length, int64_t fill) {
  Ints list = node.get<Ints>(name, {});
  if (list.empty()) list.assign(length, fill);
  require(std::ssize(list) == length, "'{}' must have {} entries, found {}", name, length, list);
  return list;
}

Expr conv(NodeReader& node) {
  return convolve(node, node.input(0), node.input(1), node.optional_input(2));
}

/// What a ConvTranspose crops from each spatial axis to reach the size that `output_shape` or
/// `auto_pad` asks for. Absent if they ask for none.
Expr surplus_of(NodeReader& node, Expr x, Expr weights, const Window& window) {
  const Expr overlap =
      (sizes_of(weights, 2) - 1) * window.dilations + 1 + window.output_padding - window.strides;
  Ints wanted = node.get<Ints>("output_shape", {});
  if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) {
    require(wanted.size() == window.strides.size(), "'output_shape' {} does not suit the input {}",
            wanted, x->type());
    return sizes_of(x, 2) * window.strides + overlap - wanted;
  }
  const bool same =
      window.auto_pad == AutoPad::same_upper || window.auto_pad == AutoPad::same_lower;
  return same ? overlap : Expr();
}

Expr conv_transpose(NodeReader& node) {
  const Expr weights = checked_weights(node, node.input(0), node.input(1));
  const Expr x = with_rank(node.input(0), weights.rank());
  const int64_t spatial_rank = x.rank() - 2;
  const int64_t groups = node.count("group", 1);
  Attributes attrs = read_window(node, spatial_rank);
  attrs.set({attr::output_padding, read_list(node, "output_padding", spatial_rank, 0)});
  const Window window(attrs, spatial_rank);

  Expr before = node.region().ints(window.pads_begin);
  Expr after = node.region().ints(window.pads_end);
  if (const Expr surplus = surplus_of(node, x, weights, window)) {
    // An output that is asked to be larger grows at the end.
    const int64_t odd_unit_in_front = window.auto_pad == AutoPad::same_upper ? 0 : 1;
    before = (maximum(surplus, 0) + odd_unit_in_front) / 2;
    after = surplus - before;
  }
  return plus_bias(deconvolution(x, weights, groups, attrs, before, after), node.optional_input(2));
}

Exprs pool(const OpDef& op, NodeReader& node, Expr x, const Attribute& extra) {
  const Ints& kernel = node.get<Ints>("kernel_shape");
  Attributes attrs = read_window(node, std::ssize(kernel));
  attrs.set({attr::kernel, kernel}).set(extra);
  attrs.set({attr::rounding_type, node.flag("ceil_mode") ? Rounding::ceil_torch : Rounding::floor});
  return build_all(op, {with_rank(x, std::ssize(kernel) + 2)}, attrs);
}

/// Flat indices into x with the order of its spatial axes reversed.
Expr to_column_major(Expr indices, Expr x) {
  Expr within_plane;
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Expr size = size_of(x, axis);
    within_plane = within_plane ? within_plane * size + indices % size : indices % size;
    indices = indices / size;
  }
  return indices * product_of(sizes_of(x, 2)) + within_plane;
}

Exprs max_pool(NodeReader& node) {
  const Expr x = node.input(0);
  Exprs outputs = pool(ops::MaxPool, node, x, {attr::index_element_type, ElementType::i64});
  if (node.flag("storage_order") && node.wants_output(1))
    outputs[1] = to_column_major(outputs[1], x);
  return outputs;
}

Expr raised(Expr x, double exponent) { return exponent == 1 ? x : binary(ops::Power, x, exponent); }

/// Sums by a convolution with ones, as no pool does where a window hangs over the end.
Expr lp_pool(NodeReader& node) {
  const Ints& kernel = node.get<Ints>("kernel_shape");
  const int64_t spatial_rank = std::ssize(kernel);
  const Expr x = with_rank(widened(node.input(0)), spatial_rank + 2);
  const double p = node.count("p", 2);
  const Expr planes =
      reshape(raised(abs(x), p), {product_of(sizes_of(x, 0, 2)), 1, sizes_of(x, 2)});
  const Expr pooled = pool(ops::MaxPool, node, x, {attr::axis, 0})[0];

  Attributes attrs = read_window(node, spatial_rank);
  if (node.flag("ceil_mode")) {
    Ints room = attrs[attr::pads_end];
    std::ranges::transform(room, attrs[attr::strides], room.begin(),
                           [](int64_t pad, int64_t stride) { return pad + stride - 1; });
    attrs.set({attr::pads_end, room});
    if (attrs[attr::auto_pad] == AutoPad::valid)
      attrs.set({attr::auto_pad, AutoPad::explicit_pads});
  }
  Expr sums =
      build(ops::Convolution, {planes, filled(node.region(), 1, x.type(), {1, 1, kernel})}, attrs);
  for (int64_t axis = 2; axis < x.rank() && node.flag("ceil_mode"); ++axis) {
    sums = slice(sums, axis, 0, size_of(pooled, axis));
  }
  const Expr y = reshape(raised(sums, 1 / p), {sizes_of(x, 0, 2), sizes_of(sums, 2)});
  return cast(y, node.input(0).type());
}

Expr over_spatial_axes(const OpDef& op, Expr x) {
  return reduce(op, x, slice(all_axes(x), 0, 2, to_end), Axes::keep);
}

Expr global_lp_pool(NodeReader& node) {
  const double p = node.count("p", 2);
  const Expr powers = raised(abs(widened(node.input(0))), p);
  return cast(raised(over_spatial_axes(ops::ReduceSum, powers), 1 / p), node.input(0).type());
}

/// The indices count within the shape that the window implies; `output_shape` pads that.
Expr max_unpool(NodeReader& node) {
  const Ints& kernel = node.get<Ints>("kernel_shape");
  const Expr x = with_rank(node.input(0), std::ssize(kernel) + 2);
  const Window window(read_window(node, std::ssize(kernel)), std::ssize(kernel));
  const Expr spatial =
      (sizes_of(x, 2) - 1) * window.strides + kernel - window.pads_begin - window.pads_end;
  const Expr sizes = vector_of(node.region(), {sizes_of(x, 0, 2), spatial});
  const Expr zeros = filled(node.region(), 0, x.type(), {product_of(sizes)});
  const Expr flat =
      build(ops::ScatterElementsUpdate, {zeros, reshape(node.input(1), {-1}), reshape(x, {-1}), 0});
  const Expr y = reshape(flat, {sizes});
  const Expr wanted = node.optional_input(2);
  return wanted ? build(ops::Pad, {y, Ints(x.rank(), 0), wanted - sizes}) : y;
}

Expr col2im(NodeReader& node) {
  const int64_t rank = fixed_size(node.input(1), 0, "the number of spatial axes");
  const Window window(read_window(node, rank), rank);
  return columns_to_image(with_rank(node.input(0), 3), node.input(1), node.input(2), window);
}

}  // namespace

Attributes read_window(NodeReader& node, int64_t spatial_rank) {
  const auto auto_pad =
      node.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  Ints pads = read_list(node, "pads", 2 * spatial_rank, 0);
  if (auto_pad != AutoPad::explicit_pads) std::ranges::fill(pads, 0);
  const auto middle = pads.begin() + spatial_rank;
  return {{attr::strides, read_list(node, "strides", spatial_rank, 1)},
          {attr::dilations, read_list(node, "dilations", spatial_rank, 1)},
          {attr::pads_begin, Ints(pads.begin(), middle)},
          {attr::pads_end, Ints(middle, pads.end())},
          {attr::auto_pad, auto_pad}};
}

Expr checked_weights(NodeReader& node, Expr x, Expr weights) {
  const Ints kernel = node.get<Ints>("kernel_shape", {});
  if (!weights.shape().has_rank()) {
    weights = with_rank(weights, kernel.empty() ? x.rank() : std::ssize(kernel) + 2);
  }
  const Dims& dims = weights.shape().dims();
  require(dims.size() > 2, "its weights {} have no spatial axes", weights->type());
  require(kernel.empty() || Shape(Dims(dims.begin() + 2, dims.end())).accepts(kernel),
          "'kernel_shape' is {}, but the weights are {}", kernel, weights->type());
  return weights;
}

Expr convolve(NodeReader& node, Expr x, Expr weights, Expr bias) {
  weights = checked_weights(node, x, weights);
  x = with_rank(x, weights.rank());
  const Attributes window = read_window(node, x.rank() - 2);
  return plus_bias(convolution(x, weights, node.count("group", 1), window), bias);
}

Expr average_pool(NodeReader& node, Expr x) {
  return pool(ops::AvgPool, node, x, {attr::exclude_pad, !node.flag("count_include_pad")})[0];
}

Importers window_importers() {
  using Node = NodeReader&;
  return {
      {"AveragePool", 1, [](Node node) { return average_pool(node, node.input(0)); }},
      {"Col2Im", 18, col2im},
      {"Conv", 1, conv},
      {"ConvTranspose", 1, conv_transpose},
      {"GlobalAveragePool", 1,
       [](Node node) { return over_spatial_axes(ops::ReduceMean, node.input(0)); }},
      {"GlobalLpPool", 2, global_lp_pool},
      {"GlobalMaxPool", 1,
       [](Node node) { return over_spatial_axes(ops::ReduceMax, node.input(0)); }},
      {"LpPool", 2, lp_pool},
      {"MaxPool", 1, max_pool},
      {"MaxUnpool", 9, max_unpool},
  };
}

}  // namespace decant::onnx
