// Layers of image models: colours, resizing, and special convolutions and pools.

#include <algorithm>

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/sampling.h"

namespace decant::openvino {
namespace {

using enum ElementType;

/// Interpolate pads with zeros before it resamples.
Exprs interpolate_padded(Layer& layer, const Attributes& defaults = {}) {
  Ints before = layer.list("pads_begin");
  Ints after = layer.list("pads_end");
  const auto has_padding = [](const Ints& pads) {
    return std::ranges::count(pads, 0) < std::ssize(pads);
  };
  if (has_padding(before) || has_padding(after)) {
    before.resize(layer.input(0).rank());
    after.resize(layer.input(0).rank());
    layer.inputs[0] = build(ops::Pad, {layer.input(0), before, after});
  }
  return layer.as(ops::Interpolate, defaults);
}

Exprs interpolate_1(Layer& layer) {
  layer.inputs = {layer.input(0), layer.input(1), layer.region.ints(layer.list("axes"))};
  const bool aligned = layer.flag("align_corners", true);
  InterpolateMode mode = layer.get(attr::interpolate_mode);
  if (mode == InterpolateMode::linear) mode = InterpolateMode::linear_onnx;
  return interpolate_padded(
      layer, {{attr::interpolate_mode, mode},
              {attr::shape_calculation_mode, ShapeCalculation::sizes},
              {attr::nearest_mode, NearestMode::simple},
              {attr::coordinate_transformation_mode,
               aligned ? CoordinateMode::align_corners : CoordinateMode::asymmetric}});
}

/// It has both sizes and scales, and uses one.
Exprs interpolate_4(Layer& layer) {
  const ShapeCalculation used = layer.get(attr::shape_calculation_mode);
  layer.input(2);
  layer.inputs.erase(layer.inputs.begin() + (used == ShapeCalculation::sizes ? 2 : 1));
  return interpolate_padded(layer, {{attr::shape_calculation_mode, used}});
}

/// The rows of one axis' windows, as a new axis after it. Short windows repeat their last element.
struct AdaptiveWindows {
  AdaptiveWindows(Expr x, int64_t axis, Expr count) {
    const Expr size = size_of(x, axis);
    const Expr outputs = unsqueeze(arange(count), {1});
    const Expr begins = outputs * size / count;
    const Expr ends = ((outputs + 1) * size + count - 1) / count;
    const Expr reach = begins + arange(size / count + 2);
    const Ints later_axes = iota(2, x.rank() - axis + 1);
    places = minimum(reach, ends - 1);
    is_inside = unsqueeze(reach < ends, later_axes);
    lengths = unsqueeze(ends - begins, later_axes);
  }

  Expr places;
  Expr is_inside;
  Expr lengths;
};

Expr output_size(Layer& layer, int64_t axis) {
  return cast(gather(layer.input(1), Ints{axis - 2}, 0), i64);
}

Expr adaptive_avg_pool(Layer& layer) {
  Expr x = layer.input(0);
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const AdaptiveWindows windows(x, axis, output_size(layer, axis));
    const Expr members = where(windows.is_inside, gather(x, windows.places, axis), 0);
    x = sum(members / cast(windows.lengths, x.type()), {axis + 1});
  }
  return x;
}

/// From the last axis to the first, so that of equal values the earliest wins.
Exprs adaptive_max_pool(Layer& layer) {
  Expr x = layer.input(0);
  const Expr plane = sizes_of(x, 2);
  Expr indices = expand(reshape(arange(product_of(plane)), {plane}), {shape_of(x)});
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Expr places = AdaptiveWindows(x, axis, output_size(layer, axis)).places;
    const Attributes within{{attr::axis, axis + 1}};
    const Exprs best = build_all(ops::TopK, {gather(x, places, axis), 1}, within);
    x = squeeze(best[0], {axis + 1});
    indices = squeeze(build(ops::GatherElements, {gather(indices, places, axis), best[1]}, within),
                      {axis + 1});
  }
  return {x, cast(indices, layer.get(attr::index_element_type, i64))};
}

/// x with the padding that its window asks for around it, which `attrs` then no longer do.
Expr pad_for_window(Expr x, Attributes& attrs, const Dims& kernel, double fill) {
  const Window window(attrs, std::ssize(kernel));
  Ints before(2);
  Ints after(2);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const WindowAxisOf<Dim> resolved = window.resolve(axis, x.shape()[axis + 2], kernel[axis]);
    before.push_back(resolved.pad_begin.value());
    after.push_back(resolved.pad_end.value());
  }
  attrs.set({attr::auto_pad, AutoPad::valid});
  return build(ops::Pad, {x, before, after, fill});
}

/// Files in use, and OpenVINO's CPU device, hold these weights with the first in the lowest bit of
/// each byte, unlike any other u1 constant.
Expr binary_weights(Expr stored) {
  const Constant* bits = stored->constant();
  require(bits && bits->type() == u1 && bits->size() % 8 == 0,
          "its weights must be a u1 constant that fills whole bytes");
  return reshape(flip(reshape(stored, {-1, 8}), 1), {bits->dims()});
}

/// Counting the bits that match is a convolution of signs, among which padding has `pad_value`.
Expr binary_convolution(Layer& layer) {
  layer.choice("mode", "xnor-popcount");
  const auto signs = [&](Expr bits) { return cast(bits, layer.input(0).type()) * 2 - 1; };
  const Expr weights = signs(binary_weights(layer.input(1)));
  Attributes attrs = layer.attributes_for(ops::Convolution);
  const Expr padded =
      pad_for_window(signs(layer.input(0) > 0), attrs, {weights.shape()[2], weights.shape()[3]},
                     layer.real("pad_value", 0));
  return build(ops::Convolution, {padded, weights}, attrs);
}

Expr extract_patches(Layer& layer) {
  const Ints sizes = layer.list("sizes");
  Attributes attrs{{attr::strides, layer.get(attr::strides)},
                   {attr::dilations, layer.list("rates")},
                   {attr::auto_pad, layer.get(attr::auto_pad)}};
  Expr x = pad_for_window(with_rank(layer.input(0), 4), attrs, Shape(sizes).dims(), 0);
  const Window window(attrs, 2);
  for (const int64_t axis : {1, 0}) {
    const Expr reach = layer.region.ints({(sizes[axis] - 1) * window.dilations[axis] + 1});
    const Expr frames =
        overlapping_frames(x, axis + 2, reach, layer.region.ints({window.strides[axis]}));
    x = slice(frames, axis + 3, 0, to_end, window.dilations[axis]);
  }
  const Expr ordered = transpose(x, {0, 3, 5, 1, 2, 4});
  return reshape(ordered,
                 {size_of(x, 0), product_of(sizes_of(ordered, 1, 4)), sizes_of(ordered, 4)});
}

Expr col2im(Layer& layer) {
  const bool has_batch = layer.input(0).rank() == 3;
  const Expr columns = has_batch ? layer.input(0) : unsqueeze(layer.input(0), {0});
  const Window window(layer.attributes_for(ops::Convolution), 2);
  const Expr image =
      columns_to_image(columns, cast(layer.input(1), i64), cast(layer.input(2), i64), window);
  return has_batch ? image : squeeze(image, {0});
}

/// IR states the pooled sizes in up to three ways.
Exprs roi_pooling(Layer& layer) {
  layer.ignore("output_size");
  layer.ignore("output_roi");
  return layer.as(ops::ROIPooling);
}

/// The brightness [N, H, W, 1] and the colours [N, H / 2, W / 2, 2] of an image, whose planes come
/// as separate inputs or one below the other.
Exprs yuv_planes(Layer& layer, bool interleaves_colours) {
  const Expr x = with_rank(layer.input(0), 4);
  if (layer.inputs.size() > 1) {
    return {x, concatenate({layer.inputs.begin() + 1, layer.inputs.end()}, 3)};
  }
  const Expr batch = size_of(x, 0);
  const Expr rows = size_of(x, 1) / 3;
  const Expr columns = size_of(x, 2) / 2;
  const Expr rest = slice(x, 1, rows * 2, to_end);
  const Expr colours = interleaves_colours
                           ? reshape(rest, {batch, rows, columns, 2})
                           : move_axis(reshape(rest, {batch, 2, rows, columns}), 1, 3);
  return {slice(x, 1, 0, rows * 2), colours};
}

/// By BT.601, for video's range of values.
ImportFunction from_yuv(bool interleaves_colours, bool red_first) {
  return [=](Layer& layer) {
    const Exprs planes = yuv_planes(layer, interleaves_colours);
    Expr colours = cast(planes[1], f32) - 128;
    for (const int64_t axis : {1, 2}) {
      colours = gather(colours, arange(size_of(planes[0], axis)) / 2, axis);
    }
    const Expr mixture =
        layer.region.constant(Tensor::of<float>({2, 3}, {0, -0.391F, 2.018F, 1.596F, -0.813F, 0}));
    const Expr brightness = (cast(planes[0], f32) - 16) * 1.164;
    Expr image =
        clip(brightness + matmul(colours, red_first ? mixture : flip(mixture, 1)), 0.0, 255.0);
    if (!is_float(planes[0].type())) image = floor(image + 0.5);
    return cast(image, planes[0].type());
  };
}

}  // namespace

Importers vision_importers() {
  return {
      {"AdaptiveAvgPool", adaptive_avg_pool, 8},
      {"AdaptiveMaxPool", adaptive_max_pool, 8},
      {"BinaryConvolution", binary_convolution},
      {"Col2Im", col2im, 15},
      {"DeformableConvolution", same_as(ops::DeformableConvolution)},
      {"ExtractImagePatches", extract_patches, 3},
      {"I420toBGR", from_yuv(false, false), 8},
      {"I420toRGB", from_yuv(false, true), 8},
      {"Interpolate", interpolate_1, 1, 3},
      {"Interpolate", interpolate_4, 4, 10},
      {"Interpolate", [](Layer& layer) { return interpolate_padded(layer); }, 11},
      {"NV12toBGR", from_yuv(true, false), 8},
      {"NV12toRGB", from_yuv(true, true), 8},
      {"ROIPooling", roi_pooling},
  };
}

}  // namespace decant::openvino
