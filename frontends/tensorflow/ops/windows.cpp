// Convolutions and pools.

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/ops/image_layout.h"
#include "decant/ir/composites/convolution.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/window.h"

namespace decant::tensorflow {
namespace {

/// The spatial entries of a list with one for every axis. The others must be `neutral`, as all are
/// if the list is empty.
Ints spatial_part(Ints all, const ImageLayout& layout, int64_t neutral) {
  const Ints axes = layout.spatial_axes();
  const size_t rank = axes.size() + 2;
  if (all.empty()) all.assign(rank, neutral);
  require(all.size() == rank, "expected {} numbers, found {}", rank, all);
  Ints spatial;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (contains(axes, axis)) spatial.push_back(all[axis]);
    require(contains(axes, axis) || all[axis] == neutral,
            "windows over the batch or the channels are not supported, found {}", all);
  }
  return spatial;
}

Attributes read_window(Operation& op, const ImageLayout& layout, const Ints& strides) {
  const std::string_view padding = op.choice("padding", "VALID SAME EXPLICIT");
  Ints before;
  Ints after;
  for (const int64_t count : op.list("explicit_paddings")) {
    (before.size() == after.size() ? before : after).push_back(count);
  }
  return {{attr::strides, spatial_part(strides, layout, 1)},
          {attr::dilations, spatial_part(op.list("dilations"), layout, 1)},
          {attr::pads_begin, spatial_part(before, layout, 0)},
          {attr::pads_end, spatial_part(after, layout, 0)},
          {attr::auto_pad, padding == "SAME" ? AutoPad::same_upper : AutoPad::explicit_pads}};
}

/// From [kernel..., a, b] to [b, a, kernel...].
Expr kernel_last(Expr filter, int64_t spatial_rank) {
  Ints order = iota(0, spatial_rank);
  order.insert(order.begin(), {spatial_rank + 1, spatial_rank});
  return transpose(with_rank(filter, spatial_rank + 2), order);
}

/// A filter with fewer channels than the data makes groups.
ImportFunction convolve(int64_t spatial_rank) {
  return [spatial_rank](Operation& op) {
    const ImageLayout layout(op, spatial_rank);
    const Expr x = layout.channels_first(op.input(0));
    const Expr weights = kernel_last(op.input(1), spatial_rank);
    const Dim groups = floor_div(x.shape()[1], max(weights.shape()[1], 1));
    return layout.restore(convolution(x, weights,
                                      groups.is_static() ? std::max<int64_t>(groups.value(), 1) : 1,
                                      read_window(op, layout, op.list("strides"))));
  };
}

/// The filter is [H, W, channels, outputs of each].
Expr convolve_depthwise(Operation& op) {
  const ImageLayout layout(op, 2);
  const Expr filter = with_rank(op.input(1), 4);
  const Expr weights = kernel_last(reshape(filter, {sizes_of(filter, 0, 2), 1, -1}), 2);
  return layout.restore(convolution(layout.channels_first(op.input(0)), weights,
                                    fixed_size(filter, 2, "the number of channels"),
                                    read_window(op, layout, op.list("strides"))));
}

/// The inputs are the output's shape, the filter and the data.
ImportFunction deconvolve(int64_t spatial_rank) {
  return [spatial_rank](Operation& op) {
    const ImageLayout layout(op, spatial_rank);
    const Expr x = layout.channels_first(op.input(2));
    const Expr weights = kernel_last(op.input(1), spatial_rank);
    const Attributes attrs = read_window(op, layout, op.list("strides"));
    const Window window(attrs, spatial_rank);
    const bool lists_all_axes = op.input(0).shape() != Shape{spatial_rank};
    const Expr wanted =
        lists_all_axes ? gather(op.indices(0), layout.spatial_axes(), 0) : op.indices(0);
    const Expr surplus = (sizes_of(x, 2) - 1) * window.strides +
                         (sizes_of(weights, 2) - 1) * window.dilations + 1 - wanted;
    const Expr before =
        window.is_same() ? maximum(surplus, 0) / 2 : op.region.ints(window.pads_begin);
    return layout.restore(deconvolution(x, weights, 1, attrs, before, surplus - before));
  };
}

/// The second revision of MaxPool has its kernel and its strides as inputs.
ImportFunction pool(const OpDef& kind, int64_t spatial_rank) {
  return [&kind, spatial_rank](Operation& op) {
    const ImageLayout layout(op, spatial_rank);
    const bool has_inputs = op.inputs.size() > 1;
    Attributes attrs =
        read_window(op, layout, has_inputs ? op.constant_ints(2) : op.list("strides"));
    attrs.set({attr::kernel,
               spatial_part(has_inputs ? op.constant_ints(1) : op.list("ksize"), layout, 1)});
    if (&kind == &ops::AvgPool) attrs.set({attr::exclude_pad, true});
    return layout.restore(build(kind, {layout.channels_first(op.input(0))}, attrs));
  };
}

}  // namespace

Importers window_importers() {
  return {
      {"AvgPool", pool(ops::AvgPool, 2)},
      {"AvgPool3D", pool(ops::AvgPool, 3)},
      {"Conv2D", convolve(2)},
      {"Conv2DBackpropInput", deconvolve(2)},
      {"Conv3D", convolve(3)},
      {"Conv3DBackpropInputV2", deconvolve(3)},
      {"DepthwiseConv2dNative", convolve_depthwise},
      {"MaxPool MaxPoolV2", pool(ops::MaxPool, 2)},
      {"MaxPool3D", pool(ops::MaxPool, 3)},
  };
}

}  // namespace decant::tensorflow
