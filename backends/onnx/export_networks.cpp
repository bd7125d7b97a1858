// Convolutions, pools, resizing, recurrent layers and the ops of detectors.

#include <algorithm>

#include "decant/backends/onnx/emitter.h"
#include "decant/backends/onnx/lowering.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/sampling.h"
#include "decant/ir/ops/suppression.h"
#include "decant/ir/region.h"
#include "decant/ir/strings.h"
#include "decant/passes/patterns.h"

namespace decant::onnx {
namespace {

using enum ElementType;

template <class T>
std::string spelling(const Node& node, const Attr<T>& key) {
  return AttrSpec(key).print(node.attrs().at(key.name));
}

Dim input_size(const Node& node, size_t spatial_axis) {
  const Shape& shape = node.input(0)->shape();
  return shape.has_rank() ? shape[spatial_axis + 2] : Dim::unknown();
}

/// The padding is spelled out wherever it does not depend on a dynamic size.
Settings window_settings(const Node& node, const Dims& kernel) {
  const Window window(node.attrs(), std::ssize(kernel));
  Settings settings{{"strides", window.strides}, {"dilations", window.dilations}};
  Dims pads(2 * kernel.size());
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const WindowAxisOf<Dim> resolved = window.resolve(axis, input_size(node, axis), kernel[axis]);
    pads[axis] = resolved.pad_begin;
    pads[axis + kernel.size()] = resolved.pad_end;
  }
  if (Shape(pads).is_static()) {
    const Ints fixed = Shape(pads).to_ints();
    require(std::ranges::min(fixed) >= 0, "ONNX has no negative padding");
    settings.push_back({"pads", fixed});
  } else {
    settings.push_back(
        {"auto_pad", window.auto_pad == AutoPad::same_upper ? "SAME_UPPER" : "SAME_LOWER"});
  }
  return settings;
}

Dims kernel_of(const Node& node, const Value* weights) {
  const Dims& dims = weights->shape().dims();
  return {dims.end() - (node.output()->rank() - 2), dims.end()};
}

/// Adds the weights, with their groups merged into the first axis, and any bias that follows.
Name convolve(Emitter& to, const Node& node, std::string_view op, Settings settings) {
  const Value* weights = node.input(1);
  Names inputs{to.name_of(node.input(0))};
  if (weights->rank() == node.output()->rank()) {
    inputs.push_back(to.name_of(weights));
  } else {
    const Ints dims = weights->shape().to_ints();
    Ints merged(dims.begin() + 1, dims.end());
    merged[0] *= dims[0];
    settings.push_back({"group", dims[0]});
    inputs.push_back(weights->constant()
                         ? to.constant(weights->constant()->reshaped(merged))
                         : to.op("Reshape", {to.name_of(weights), to.ints(merged)}));
  }
  if (const std::optional<Bias> bias = bias_after(node.output(), 1)) {
    inputs.push_back(to.constant(convert(vector_tensor(bias->numbers), weights->element())));
    to.absorb(*bias->sum);
  }
  return to.op(op, inputs, settings);
}

Name convolution(Emitter& to, const Node& node) {
  return convolve(to, node, "Conv", window_settings(node, kernel_of(node, node.input(1))));
}

Name deconvolution(Emitter& to, const Node& node) {
  const Dims kernel = kernel_of(node, node.input(1));
  const Window window(node.attrs(), std::ssize(kernel));
  Ints pads(2 * kernel.size());
  Ints extension;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    std::optional<Dim> requested;
    if (node.inputs().size() > 2) requested = node.output()->shape()[axis + 2];
    const auto own =
        window.resolve_transposed(axis, input_size(node, axis), kernel[axis], requested);
    const Dim full = (own.input - 1) * own.stride + (own.kernel - 1) * own.dilation + 1;
    const Dim cropped = full - own.pad_begin - own.output;
    require(own.pad_begin.is_static() && cropped.is_static() && own.pad_begin.value() >= 0,
            "ONNX needs its padding to be fixed and not negative; give the inputs' shapes");
    pads[axis] = own.pad_begin.value();
    pads[axis + kernel.size()] = std::max<int64_t>(cropped.value(), 0);
    extension.push_back(std::max<int64_t>(-cropped.value(), 0));
  }
  return convolve(to, node, "ConvTranspose",
                  {{"strides", window.strides},
                   {"dilations", window.dilations},
                   {"pads", pads},
                   {"output_padding", extension}});
}

Name deformable_convolution(Emitter& to, const Node& node) {
  require(node[attr::bilinear_interpolation_pad], "ONNX blends the places beyond an image's edge");
  Settings settings = window_settings(node, kernel_of(node, node.input(2)));
  settings.push_back({"group", node[attr::group]});
  settings.push_back({"offset_group", node[attr::deformable_group]});
  const Name mask = node.inputs().size() > 3 ? to.name_of(node.input(3)) : "";
  return to.op(
      "DeformConv",
      {to.name_of(node.input(0)), to.name_of(node.input(2)), to.name_of(node.input(1)), "", mask},
      settings);
}

Settings pool_settings(const Node& node) {
  const Ints& kernel = node[attr::kernel];
  const Window window(node.attrs(), std::ssize(kernel));
  bool rounds_up = false;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const Dim size = input_size(node, i);
    const auto output_by = [&](Rounding rounding) {
      Window other = window;
      other.rounding = rounding;
      return other.resolve(i, size, kernel[i]).output;
    };
    const Dim output = output_by(window.rounding);
    if (output == output_by(Rounding::floor)) continue;
    rounds_up = true;
    const int64_t span = (kernel[i] - 1) * window.dilations[i] + 1;
    require(
        window.strides[i] + window.pads_end[i] <= span || output == output_by(Rounding::ceil_torch),
        "its last window may lie wholly in the padding, and ONNX would leave that out");
  }
  Settings settings = window_settings(node, Shape(kernel).dims());
  settings.push_back({"kernel_shape", kernel});
  settings.push_back({"ceil_mode", int64_t{rounds_up}});
  return settings;
}

Names max_pool(Emitter& to, const Node& node) {
  const Name x = to.name_of(node.input(0));
  if (node.output(1)->uses().empty()) return {to.op("MaxPool", {x}, pool_settings(node))};
  Names pooled = to.emit("MaxPool", {x}, pool_settings(node), 2);
  if (node[attr::axis] != 0) {
    const Name sizes = to.op("Shape", {x}, {{"start", node[attr::axis]}});
    pooled[1] = to.op("Mod", {pooled[1], to.op("ReduceProd", {sizes})});
  }
  return {pooled[0], to.cast(pooled[1], i64, node.output(1)->element())};
}

Name average_pool(Emitter& to, const Node& node) {
  Settings settings = pool_settings(node);
  settings.push_back({"count_include_pad", int64_t{!node[attr::exclude_pad]}});
  return to.op("AveragePool", {to.name_of(node.input(0))}, settings);
}

/// `simple` rounds up on an axis that shrinks, and down on any other.
std::string simple_rounding(const Node& node, const Ints& axes) {
  bool may_shrink = false;
  bool may_grow = false;
  for (const int64_t axis : axes) {
    const Dim growth = node.output()->shape()[axis] - node.input(0)->shape()[axis];
    may_shrink |= growth.bounds().min < 0;
    may_grow |= growth.bounds().max > 0;
  }
  require(!may_shrink || !may_grow, "ONNX cannot round up on some axes and down on others");
  return may_shrink ? "ceil" : "floor";
}

Name resize(Emitter& to, const Node& node) {
  using enum InterpolateMode;
  const InterpolateMode mode = node[attr::interpolate_mode];
  const int64_t rank = node.input(0)->rank();
  const Ints axes = node.inputs().size() > 2 ? normalize_axes(constant_input(node, 2, "axes"), rank)
                                             : iota(0, rank);
  const bool is_pillow = mode == bilinear_pillow || mode == bicubic_pillow;
  const bool is_cubic = mode == cubic || mode == bicubic_pillow;
  const int64_t smooths = is_pillow || (mode == linear && node[attr::antialias]) ? 1 : 0;
  std::string coordinates = spelling(node, attr::coordinate_transformation_mode);
  std::string rounding = spelling(node, attr::nearest_mode);
  if (mode != nearest) rounding = "round_prefer_floor";
  if (rounding == "simple") rounding = simple_rounding(node, axes);
  if (is_pillow) coordinates = "half_pixel";
  if (coordinates == "tf_half_pixel_for_nn") {
    require(rounding == "floor", "ONNX has tf_half_pixel_for_nn only for the nearest pixel below");
    coordinates = "half_pixel";
    rounding = "round_prefer_ceil";
  }
  Settings settings{{"mode", is_cubic ? "cubic" : "linear"},
                    {"coordinate_transformation_mode", coordinates},
                    {"nearest_mode", rounding},
                    {"cubic_coeff_a", node[attr::cube_coeff]},
                    {"antialias", smooths},
                    {"exclude_outside", smooths}};
  if (mode == nearest) settings[0].value = "nearest";
  if (axes != iota(0, rank)) settings.push_back({"axes", axes});
  const Name x = to.name_of(node.input(0));
  if (node[attr::shape_calculation_mode] == ShapeCalculation::scales) {
    return to.op("Resize", {x, "", to.as_vector(node.input(1), f32)}, settings);
  }
  return to.op("Resize", {x, "", "", to.as_vector(node.input(1))}, settings);
}

Name grid_sample(Emitter& to, const Node& node) {
  const std::string mode = spelling(node, attr::sample_mode);
  return to.op("GridSample", {to.name_of(node.input(0)), to.name_of(node.input(1))},
               {{"mode", mode.starts_with("bi") ? mode.substr(2) : mode},
                {"padding_mode", spelling(node, attr::padding_mode)},
                {"align_corners", int64_t{node[attr::align_corners]}}});
}

Name roi_align(Emitter& to, const Node& node) {
  require(node.is(ops::ROIAlignLargestTerm) || node[attr::roi_pooling] == RoiPooling::avg,
          "ONNX takes another maximum");
  Name boxes = to.name_of(node.input(1));
  if (node[attr::aligned_mode] == RoiAlignment::half_pixel) {
    boxes = to.op("Add", {boxes, to.scalar(0.5, node.input(1)->element())});
  }
  const bool is_shifted = node[attr::aligned_mode] != RoiAlignment::asymmetric;
  return to.op(
      "RoiAlign", {to.name_of(node.input(0)), boxes, to.as(node.input(2), i64)},
      {{"mode", spelling(node, attr::roi_pooling)},
       {"output_height", node[attr::pooled_h]},
       {"output_width", node[attr::pooled_w]},
       {"sampling_ratio", node[attr::sampling_ratio]},
       {"spatial_scale", node[attr::spatial_scale]},
       {"coordinate_transformation_mode", is_shifted ? "half_pixel" : "output_half_pixel"}});
}

Names suppress(Emitter& to, const Node& node) {
  const auto argument = [&](size_t input, ElementType type) {
    return input < node.inputs().size() ? to.as_scalar(node.input(input), type)
                                        : to.scalar(0, type);
  };
  require(node.inputs().size() < 6 || node.input(5)->scalar() == 0, "ONNX has no soft suppression");
  // ONNX keeps a box whose overlap equals the threshold, so it gets the next number below.
  const Name below = to.op("Mul", {argument(3, f32), to.scalar(1 - 0x1p-24, f32)});
  const Name scores = to.as(node.input(1), f32);
  Name rows =
      to.op("NonMaxSuppression",
            {to.as(node.input(0), f32), scores, argument(2, i64),
             to.op("Min", {below, to.scalar(1, f32)}), argument(4, f32)},
            {{"center_point_box", int64_t{node[attr::box_encoding] == BoxEncoding::center}}});
  const Name count = to.op("Shape", {rows}, {{"end", 1}});
  if (node[attr::sort_result_descending]) {
    rows = to.op("Gather",
                 {rows, to.emit("TopK", {to.op("GatherND", {scores, rows}), count}, {}, 2)[1]});
  }
  Names outputs{to.cast(rows, i64, node.output(0)->element()), "",
                to.cast(count, i64, node.output(2)->element())};
  if (node.output(1)->uses().empty()) return outputs;
  const Name owners = to.cast(to.op("Gather", {rows, to.ints({0, 1})}, {{"axis", 1}}), i64, f32);
  const Name kept = to.op("Unsqueeze", {to.op("GatherND", {scores, rows}), to.ints({1})});
  outputs[1] =
      to.cast(to.op("Concat", {owners, kept}, {{"axis", 1}}), f32, node.output(1)->element());
  return outputs;
}

/// ONNX has a second bias for the hidden state's products, which is zero but for a GRU's fourth.
Name doubled_bias(Emitter& to, const Node& node) {
  const Value* bias = node.inputs().back();
  const int64_t size = node[attr::hidden_size];
  const bool has_fourth = node.is(ops::GRUSequence) && node[attr::linear_before_reset];
  Name padded = to.op(
      "Pad",
      {to.name_of(bias), to.ints({0, 0, 0, has_fourth ? 2 * size : bias->shape()[1].value()})});
  if (!has_fourth) return padded;
  Ints columns = iota(0, 6 * size);
  std::rotate(columns.begin() + 3 * size, columns.begin() + 4 * size, columns.end());
  return to.op("Gather", {padded, to.ints(columns)}, {{"axis", 1}});
}

Names recurrent(Emitter& to, const Node& node) {
  const size_t states = node.outputs().size() - 1;
  const auto time_first = [&](size_t input) {
    return to.transpose(to.name_of(node.input(input)), {1, 0, 2});
  };
  const Names inputs{time_first(0),
                     to.name_of(node.input(states + 2)),
                     to.name_of(node.input(states + 3)),
                     doubled_bias(to, node),
                     to.as(node.input(states + 1), i32),
                     time_first(1),
                     states == 2 ? time_first(2) : ""};
  const std::string_view op = node.op().name.substr(0, node.op().name.find("Sequence"));
  const size_t count = states + (op == "RNN" ? 0 : 1);
  Strings activations;
  for (size_t i = 0; i < (node[attr::direction] == Direction::bidirectional ? 2 : 1) * count; ++i) {
    const std::string name = lower_case(node[attr::activations][i % count]);
    activations.push_back(upper_case(name.substr(0, 1)) + name.substr(1));
  }
  Settings settings{{"hidden_size", node[attr::hidden_size]},
                    {"direction", spelling(node, attr::direction)},
                    {"activations", activations}};
  if (node[attr::clip] != 0) settings.push_back({"clip", node[attr::clip]});
  if (op == "GRU")
    settings.push_back({"linear_before_reset", int64_t{node[attr::linear_before_reset]}});

  Names outputs = to.emit(op, inputs, settings, 1 + states);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Ints order = i == 0 ? Ints{2, 1, 0, 3} : Ints{1, 0, 2};
    outputs[i] = node.output(i)->uses().empty() ? "" : to.transpose(outputs[i], order);
  }
  return outputs;
}

}  // namespace

Exporters network_exporters() {
  return {
      {&ops::Convolution, convolution},
      {&ops::GroupConvolution, convolution},
      {&ops::ConvolutionBackpropData, deconvolution},
      {&ops::GroupConvolutionBackpropData, deconvolution},
      {&ops::DeformableConvolution, deformable_convolution},
      {&ops::MaxPool, max_pool},
      {&ops::AvgPool, average_pool},
      {&ops::Interpolate, resize},
      {&ops::GridSample, grid_sample},
      {&ops::GridSampleND, grid_sample},
      {&ops::ROIAlign, roi_align},
      {&ops::ROIAlignLargestTerm, roi_align},
      {&ops::NonMaxSuppression, suppress},
      {&ops::RNNSequence, recurrent},
      {&ops::GRUSequence, recurrent},
      {&lstm_in_onnx_order(), recurrent},
  };
}

}  // namespace decant::onnx
