#include <algorithm>
#include <cmath>

#include "decant/backends/openvino/lowering.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/pooling.h"

namespace decant::openvino {
namespace {

int64_t spatial_rank(const Node& node) { return node.output()->rank() - 2; }

/// An empty list stands for a default here, but not in every version of OpenVINO.
Values spell_out_lists(Builder& builder, Node& node) {
  const Window window(node.attrs(), spatial_rank(node));
  Attributes attrs = node.attrs();
  attrs.set({attr::strides, window.strides});
  attrs.set({attr::pads_begin, window.pads_begin});
  attrs.set({attr::pads_end, window.pads_end});
  if (attrs.has(attr::output_padding)) attrs.set({attr::output_padding, window.output_padding});
  // An AvgPool without dilations can be written in a revision that more runtimes read.
  const bool omits_dilations = node.is(ops::AvgPool) && std::ranges::max(window.dilations) == 1;
  attrs.set({attr::dilations, omits_dilations ? Ints{} : window.dilations});
  if (attrs == node.attrs()) return {};
  return builder.node(node.op(), node.inputs(), attrs)->outputs();
}

/// Where `ceil` lets a window hang over the padding, OpenVINO's CPU device may count the overhang
/// in the divisor. So the overhang becomes padding, and each average is scaled to its own count.
Expr average_with_overhang(const Node& node, const Exprs& inputs) {
  const Window window(node.attrs(), spatial_rank(node));
  if (node[attr::exclude_pad] || window.rounding == Rounding::floor || window.is_same()) return {};
  const Expr x = inputs[0];
  Attributes attrs = node.attrs();
  attrs.set({attr::rounding_type, Rounding::floor});
  const Expr rounded_down = build(ops::AvgPool, {x}, attrs);
  if (rounded_down.shape() == node.output()->shape()) return rounded_down;

  const bool is_padded = window.auto_pad == AutoPad::explicit_pads;
  const Ints before = is_padded ? window.pads_begin : Ints(spatial_rank(node));
  const Ints after = is_padded ? window.pads_end : before;
  Ints overhanging = after;
  for (size_t i = 0; i < after.size(); ++i) {
    overhanging[i] += window.strides[i] - 1;
  }
  attrs.set({attr::auto_pad, AutoPad::explicit_pads});
  Expr y = build(ops::AvgPool, {x},
                 attrs.set({attr::pads_begin, before}).set({attr::pads_end, overhanging}));
  for (int64_t i = 0; i < spatial_rank(node); ++i) {
    const int64_t axis = i + 2;
    const int64_t taps = node[attr::kernel][i];
    const Expr end_of_data = size_of(x, axis) + before[i];
    if (window.rounding == Rounding::ceil_torch) {
      const Expr starting_inside = (end_of_data + (window.strides[i] - 1)) / window.strides[i];
      y = slice(y, axis, 0, maximum(starting_inside, size_of(y, axis) - 1));
    }
    const Expr room = end_of_data + after[i] - arange(size_of(y, axis)) * window.strides[i];
    const Expr counted = minimum((room + (window.dilations[i] - 1)) / window.dilations[i], taps);
    y = y * along_axis(static_cast<double>(taps) / cast(counted, y.type()), axis, y.rank());
  }
  return y;
}

/// OpenVINO's CPU device leaves `same_*` padding out of the indices if it depends on a dynamic
/// size.
Exprs max_pool_with_dynamic_padding(const Node& node, const Exprs& inputs) {
  const Window window(node.attrs(), spatial_rank(node));
  const Expr x = inputs[0];
  if (!window.is_same() || node.output(1)->uses().empty() || x.shape().is_static()) return {};
  Ints spans = node[attr::kernel];
  for (size_t i = 0; i < spans.size(); ++i) {
    spans[i] = (spans[i] - 1) * window.dilations[i] + 1;
  }
  const Expr total = maximum(-((sizes_of(x, 2) - 1) % window.strides) - 1 + spans, 0);
  const Expr before = window.auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
  const auto padded = [&](Expr data, double fill) {
    return build(ops::Pad, {data, vector_of(x.region(), {0, 0, before}),
                            vector_of(x.region(), {0, 0, total - before}), fill});
  };
  Attributes attrs = node.attrs();
  attrs.set({attr::auto_pad, AutoPad::valid}).set({attr::rounding_type, Rounding::floor});
  const double lowest = is_float(x.type()) ? -INFINITY : range_of(x.type()).lowest;
  const Exprs pooled = build_all(ops::MaxPool, {padded(x, lowest)}, attrs.set({attr::axis, 0}));

  const Expr indexed = sizes_of(x, node[attr::axis]);
  const Expr numbers = expand(reshape(arange(product_of(indexed)), {indexed}), {shape_of(x)});
  return {pooled[0],
          cast(gather(reshape(padded(numbers, 0), {-1}), pooled[1], 0), pooled[1].type())};
}

}  // namespace

std::vector<Rule> window_lowering_rules() {
  std::vector<Rule> rules{lowering(ops::AvgPool, average_with_overhang),
                          lowering(ops::MaxPool, max_pool_with_dynamic_padding)};
  for (const OpDef* op : {&ops::Convolution, &ops::GroupConvolution, &ops::ConvolutionBackpropData,
                          &ops::GroupConvolutionBackpropData, &ops::MaxPool, &ops::AvgPool}) {
    rules.emplace_back(op, spell_out_lists);
  }
  return rules;
}

}  // namespace decant::openvino
