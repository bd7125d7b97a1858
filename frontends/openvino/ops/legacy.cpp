// The layers of IR up to version 7. Such a file's port sizes are binding, and settle what its
// attributes leave open.

#include "decant/frontends/openvino/legacy.h"

#include <algorithm>
#include <map>

#include "decant/frontends/openvino/topology.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/legacy.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/ssd.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

using enum ElementType;

Ints input_dims(const Layer& layer) { return port_dims(layer.element, "input"); }
Ints output_dims(const Layer& layer) { return port_dims(layer.element, "output"); }

ElementType parse_precision(std::string_view text) {
  const std::string name = lower_case(trim(text));
  return parse_element_type(name.starts_with("fp") ? "f" + name.substr(2) : name);
}

/// Absent if the layer has no such blob. Without `dims`, it is a vector. f16 is widened to f32.
Expr optional_blob(Layer& layer, const char* name, std::optional<Ints> dims = {}) {
  pugi::xml_node blob = layer.element.child("blobs").child(name);
  if (!blob) blob = layer.element.child(name);
  if (!blob) return {};
  const ElementType type = parse_precision(
      blob.attribute("precision").as_string(layer.element.attribute("precision").value()));
  const int64_t size = integer_attribute(blob, "size");
  require(!is_object(type) && size >= 0, "its {} are {} bytes of {}", name, size, type);
  if (!dims) dims = Ints{size / static_cast<int64_t>(element_size(type))};
  const Constant contents =
      layer.weights.constant(type, *dims, integer_attribute(blob, "offset"), size);
  require(contents.byte_size() == size, "its {} take {} bytes, but {}{} would take {}", name, size,
          type, *dims, contents.byte_size());
  return widened(layer.region.constant(contents));
}

/// The weights or the biases, which may also come as the inputs 1 and 2.
Expr weights(Layer& layer, const Ints& dims) {
  if (layer.inputs.size() > 1) return reshape(layer.input(1), {dims});
  const Expr blob = optional_blob(layer, "weights", dims);
  require(static_cast<bool>(blob), "it has no weights");
  return blob;
}

Expr per_channel(Expr numbers, Expr x) {
  return along_axis(reshape(numbers, {-1}), std::min<int64_t>(1, x.rank() - 1), x.rank());
}

Expr plus_biases(Layer& layer, Expr x) {
  const Expr biases = layer.inputs.size() > 2 ? layer.input(2) : optional_blob(layer, "biases");
  return biases ? x + per_channel(biases, x) : x;
}

/// Those of a legacy layer's attributes that `op` has.
Attributes shared_with(const OpDef& op, const Attributes& attrs) {
  Attributes shared;
  for (const Attribute& attribute : attrs) {
    if (op.find_attr(attribute.name)) shared.set(attribute);
  }
  return shared;
}

Attributes read_all(Layer& layer, const OpDef& table) {
  return complete_attributes(table, layer.attributes_for(table));
}

/// The end of the padding follows from the output's sizes.
void fit_deconvolution(const Layer& layer, Attributes& attrs) {
  const Ints& kernel = attrs[attr::kernel];
  const Window window(attrs, std::ssize(kernel));
  const Ints from = input_dims(layer);
  const Ints to = output_dims(layer);
  require(from.size() == kernel.size() + 2 && to.size() == from.size(),
          "its kernel does not suit its ports");
  Ints before = window.pads_begin;
  Ints after;
  Ints extension;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t surplus = (from[i + 2] - 1) * window.strides[i] +
                            (kernel[i] - 1) * window.dilations[i] + 1 - to[i + 2];
    if (window.is_same() && attrs[attr::pads_begin].empty()) {
      before[i] =
          std::max<int64_t>(surplus + (window.auto_pad == AutoPad::same_lower ? 1 : 0), 0) / 2;
    }
    after.push_back(std::max<int64_t>(surplus - before[i], 0));
    extension.push_back(std::max<int64_t>(before[i] - surplus, 0));
  }
  attrs.set({attr::auto_pad, AutoPad::explicit_pads}).set({attr::output_padding, extension});
  attrs.set({attr::pads_begin, before}).set({attr::pads_end, after});
}

Expr convolve(Layer& layer, bool is_forward) {
  Attributes attrs = read_all(layer, legacy::Convolution());
  const int64_t groups = attrs[attr::group];
  const int64_t inputs = fixed_size(layer.input(0), 1, "the number of channels");
  const int64_t outputs = attrs[legacy::output];
  require(groups > 0 && inputs % groups == 0 && outputs % groups == 0,
          "{} groups do not divide its {} and {} channels", groups, inputs, outputs);
  Ints dims{outputs / groups, inputs / groups};
  if (!is_forward) std::ranges::reverse(dims);
  if (groups > 1) dims.insert(dims.begin(), groups);
  std::ranges::copy(attrs[attr::kernel], std::back_inserter(dims));
  if (!is_forward) fit_deconvolution(layer, attrs);

  const OpDef& plain = is_forward ? ops::Convolution : ops::ConvolutionBackpropData;
  const OpDef& grouped = is_forward ? ops::GroupConvolution : ops::GroupConvolutionBackpropData;
  const OpDef& op = groups > 1 ? grouped : plain;
  return plus_biases(layer,
                     build(op, {layer.input(0), weights(layer, dims)}, shared_with(op, attrs)));
}

Expr pool(Layer& layer) {
  Attributes attrs = read_all(layer, legacy::Pooling());
  const Ints kernel = attrs[attr::kernel];
  const Ints from = input_dims(layer);
  const Ints to = output_dims(layer);
  require(from.size() == kernel.size() + 2 && to.size() == from.size(),
          "its kernel does not suit its ports");
  const OpDef& op =
      attrs[legacy::pool_method] == legacy::PoolMethod::max ? ops::MaxPool : ops::AvgPool;
  for (const Rounding rounding :
       {attrs[attr::rounding_type], Rounding::ceil, Rounding::ceil_torch, Rounding::floor}) {
    attrs.set({attr::rounding_type, rounding});
    const std::vector<WindowAxis> axes = Window(attrs, std::ssize(kernel)).axes(from, kernel);
    if (std::ranges::equal(axes, std::span(to).subspan(2), {}, &WindowAxis::output)) break;
  }
  return build(op, {layer.input(0)}, shared_with(op, attrs));
}

/// All axes after the batch are flattened, unless the output keeps some.
Expr fully_connected(Layer& layer) {
  const int64_t outputs = layer.count("out-size");
  const bool keeps_axes = output_dims(layer).size() > 2 && output_dims(layer).back() == outputs;
  const Expr rows =
      keeps_axes || layer.input(0).rank() == 2 ? layer.input(0) : flatten(layer.input(0), 1);
  const Expr matrix = weights(layer, {outputs, fixed_size(rows, -1, "the number of features")});
  const Expr biases = layer.inputs.size() > 2 ? layer.input(2) : optional_blob(layer, "biases");
  return plus_optional(matmul_transposed(rows, matrix), biases);
}

Expr gemm(Layer& layer) {
  const Expr product =
      build(ops::MatMul, {layer.input(0), layer.input(1)}, layer.attributes_for(ops::MatMul));
  const double beta = layer.real("beta", 1);
  const Expr term = layer.inputs.size() > 2 ? scaled(layer.input(2), beta) : Expr();
  return plus_optional(scaled(product, layer.real("alpha", 1)), term);
}

Expr eltwise(Layer& layer) {
  static const std::map<std::string, const OpDef*> operations{
      {"sum", &ops::Add},
      {"sub", &ops::Subtract},
      {"mul", &ops::Multiply},
      {"prod", &ops::Multiply},
      {"div", &ops::Divide},
      {"max", &ops::Maximum},
      {"min", &ops::Minimum},
      {"pow", &ops::Power},
      {"floor_mod", &ops::FloorMod},
      {"less", &ops::Less},
      {"less_equal", &ops::LessEqual},
      {"greater", &ops::Greater},
      {"greater_equal", &ops::GreaterEqual},
      {"equal", &ops::Equal},
      {"not_equal", &ops::NotEqual},
      {"squared_diff", &ops::SquaredDifference},
      {"logical_and", &ops::LogicalAnd},
      {"logical_or", &ops::LogicalOr},
      {"logical_xor", &ops::LogicalXor}};
  const std::string name = lower_case(layer.get(Attr<std::string>{"operation"}, "sum"));
  require(operations.contains(name), "the operation '{}' is not supported", name);
  const Reals factors = layer.get(Attr<Reals>{"coeff"}, Reals(layer.inputs.size(), 1));
  require(factors.size() == layer.inputs.size(), "it needs one 'coeff' for each input");
  // Truths are numbers too.
  const ElementType type = layer.input(0).type();
  const auto operand = [&](Expr x) { return name.starts_with("logical") ? cast(x, boolean) : x; };
  Expr result = scaled(layer.input(0), factors[0]);
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    const Expr next = scaled(layer.input(i), factors[i]);
    result = cast(binary(*operations.at(name), operand(result), operand(next)), type);
  }
  return result;
}

Expr scale_shift(Layer& layer) {
  layer.ignore("broadcast");
  const Expr x = layer.input(0);
  const Expr scales = layer.inputs.size() > 1 ? layer.input(1) : optional_blob(layer, "weights");
  return plus_biases(layer, scales ? x * per_channel(scales, x) : x);
}

/// The weights are the variances, and the biases the means.
Expr batch_norm(Layer& layer) {
  const Expr x = layer.input(0);
  const Ints channels{fixed_size(x, 1, "the number of channels")};
  const Expr means = optional_blob(layer, "biases", channels);
  require(static_cast<bool>(means), "it has no biases");
  const Expr deviations = sqrt(weights(layer, channels) + layer.real("epsilon"));
  return (x - per_channel(means, x)) / per_channel(deviations, x);
}

Expr power(Layer& layer) {
  const Expr base = layer.input(0) * layer.real("scale", 1) + layer.real("shift", 0);
  const double exponent = layer.real("power", 1);
  return exponent == 1 ? base : binary(ops::Power, base, exponent);
}

Expr relu(Layer& layer) {
  layer.ignore("engine");
  const double slope = layer.real("negative_slope", 0);
  return slope == 0 ? build(ops::Relu, {layer.input(0)})
                    : binary(ops::PRelu, layer.input(0), slope);
}

Expr prelu(Layer& layer) {
  for (const char* name : {"channel_shared", "filler_type", "filler_value", "min", "max", "mean",
                           "std", "sparse", "variance_norm"}) {
    layer.ignore(name);
  }
  const Expr slopes = layer.inputs.size() > 1 ? layer.input(1) : optional_blob(layer, "weights");
  require(static_cast<bool>(slopes), "it has no weights");
  return build(ops::PRelu, {layer.input(0), per_channel(slopes, layer.input(0))});
}

Outputs activation(Layer& layer) {
  const std::string type = layer.get(Attr<std::string>{"type"});
  const ImportFunction import =
      lower_case(type) == "activation" ? nullptr : find_legacy_importer(type);
  require(import != nullptr, "the activation '{}' is not supported", type);
  return import(layer);
}

Expr local_response_norm(Layer& layer) {
  const Expr x = layer.input(0);
  const bool is_across = layer.choice("region", "across same") == "across";
  const int64_t size = layer.count("local-size", layer.integer("local_size", 0));
  Expr means = x * x;
  for (const int64_t axis : is_across ? Ints{1} : iota(2, x.rank())) {
    means = move_axis(mean_over_channels(move_axis(means, axis, 1), size), 1, axis);
  }
  const double bias = layer.real("bias", layer.real("k", 1));
  return x / binary(ops::Power, means * layer.real("alpha") + bias, layer.real("beta"));
}

Expr normalize(Layer& layer) {
  layer.ignore("channel_shared");
  const Expr x = layer.input(0);
  const Ints axes = iota(1, layer.flag("across_spatial") ? x.rank() : 2);
  const Expr unit = x / sqrt(sum(x * x, axes, Axes::keep) + layer.real("eps"));
  const Expr scales = layer.inputs.size() > 1 ? layer.input(1) : optional_blob(layer, "weights");
  return scales ? unit * per_channel(scales, x) : unit;
}

Expr constant(Layer& layer) {
  const Expr contents = optional_blob(layer, "custom", output_dims(layer));
  require(static_cast<bool>(contents), "it has no blob");
  return contents;
}

Expr reshape_to_port(Layer& layer) {
  for (const char* name : {"dim", "axis", "num_axes", "end_axis", "special_zero"}) {
    layer.ignore(name);
  }
  return reshape(layer.input(0), {output_dims(layer)});
}

Exprs split_to_ports(Layer& layer) {
  layer.ignore("num_split");
  layer.ignore("out_sizes");
  const int64_t axis = normalize_axis(layer.integer("axis", 1), layer.input(0).rank());
  const auto ports = layer.element.child("output").children("port");
  Ints lengths(std::distance(ports.begin(), ports.end()));
  for (size_t i = 0; i < lengths.size(); ++i) {
    lengths[i] = Shape(port_dims(layer.element, "output", i))[axis].value();
  }
  return build_all(ops::VariadicSplit, {layer.input(0), axis, lengths});
}

Expr tile(Layer& layer) {
  Ints repeats(layer.input(0).rank(), 1);
  repeats[normalize_axis(layer.integer("axis"), std::ssize(repeats))] = layer.count("tiles");
  return build(ops::Tile, {layer.input(0), repeats});
}

Expr crop(Layer& layer) {
  layer.ignore("dim");
  layer.ignore("crop_end");
  const Ints axes = layer.list("axis");
  const Ints begins = layer.get(Attr<Ints>{"offset"}, layer.list("crop_begin"));
  require(axes.size() == begins.size(), "it needs one offset for each axis");
  const Shape from = input_dims(layer);
  const Shape to = output_dims(layer);
  Expr x = layer.input(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (from[axes[i]] != to[axes[i]])
      x = slice(x, axes[i], begins[i], (to[axes[i]] + begins[i]).value());
  }
  return x;
}

Expr pad(Layer& layer) {
  const Operands operands{layer.input(0), layer.list("pads_begin"), layer.list("pads_end"),
                          layer.real("pad_value", 0)};
  return build(ops::Pad, operands, layer.attributes_for(ops::Pad));
}

Expr resize_to_port(Layer& layer, InterpolateMode mode, CoordinateMode coordinates) {
  for (const char* name :
       {"factor", "height", "width", "zoom_factor", "shrink_factor", "fx", "fy"}) {
    layer.ignore(name);
  }
  const Ints to = output_dims(layer);
  require(to.size() > 2, "its output has no spatial axes");
  return build(ops::Interpolate,
               {layer.input(0), Ints(to.begin() + 2, to.end()), iota(2, std::ssize(to))},
               {{attr::interpolate_mode, mode},
                {attr::shape_calculation_mode, ShapeCalculation::sizes},
                {attr::coordinate_transformation_mode, coordinates},
                {attr::nearest_mode, NearestMode::floor}});
}

Expr interp(Layer& layer) {
  require(layer.integer("pad_beg", 0) == 0 && layer.integer("pad_end", 0) == 0,
          "padding is not supported");
  layer.choice("mode", "linear");
  const bool is_aligned = layer.flag("align_corners", true);
  return resize_to_port(layer, InterpolateMode::linear_onnx,
                        is_aligned ? CoordinateMode::align_corners : CoordinateMode::asymmetric);
}

/// Releases disagree on which pixel is nearest, except when each is simply repeated.
Expr resample(Layer& layer) {
  layer.ignore("antialias");
  layer.choice("type", "caffe.ResampleParameter.NEAREST");
  const auto repeats = [](int64_t from, int64_t to) { return to % from == 0; };
  require(std::ranges::equal(input_dims(layer), output_dims(layer), repeats),
          "only enlarging by whole factors is supported");
  return resize_to_port(layer, InterpolateMode::nearest, CoordinateMode::asymmetric);
}

/// It is given the two tensors themselves, and its output has a batch of 1.
ImportFunction priors(const OpDef& op) {
  return [&op](Layer& layer) {
    for (const char* name : {"img_h", "img_w", "img_size", "step_h", "step_w"}) {
      if (!op.find_attr(name)) require(layer.real(name, 0) == 0, "'{}' is not supported", name);
    }
    if (!op.find_attr("flip")) layer.ignore("flip");
    layer.inputs = {sizes_of(layer.input(0), 2), sizes_of(layer.input(1), 2)};
    return unsqueeze(layer.as(op)[0], {0});
  };
}

/// For a layer that an op set has taken over, but for attributes that have no bearing.
ImportFunction as_in_opset(std::string_view type, int opset, Strings ignored = {}) {
  return [=, ignored = std::move(ignored)](Layer& layer) {
    for (const std::string& name : ignored) {
      layer.ignore(name);
    }
    return find_importer(type, opset)(layer);
  };
}

std::map<std::string, ImportFunction> legacy_importers() {
  std::map<std::string, ImportFunction> table{
      {"activation", activation},
      {"batchnormalization", batch_norm},
      {"concat", same_as(ops::Concat, {{attr::axis, 1}})},
      {"const", constant},
      {"convolution", [](Layer& layer) { return convolve(layer, true); }},
      {"crop", crop},
      {"deconvolution", [](Layer& layer) { return convolve(layer, false); }},
      {"detectionoutput",
       as_in_opset("DetectionOutput", 1,
                   {"eta", "visualize", "interp_mode", "pad_mode", "pad_value", "prob",
                    "resize_mode", "height", "width", "height_scale", "width_scale", "save_file",
                    "output_directory", "output_format", "output_name_prefix", "label_map_file",
                    "name_size_file", "num_test_image", "visualize_threshold"})},
      {"eltwise", eltwise},
      {"flatten", reshape_to_port},
      {"fullyconnected", fully_connected},
      {"gemm", gemm},
      {"innerproduct", fully_connected},
      {"interp", interp},
      {"logistic", same_as(ops::Sigmoid)},
      {"lrn", local_response_norm},
      {"norm", local_response_norm},
      {"normalize", normalize},
      {"pad", pad},
      {"permute", [](Layer& layer) { return transpose(layer.input(0), layer.list("order")); }},
      {"pooling", pool},
      {"power", power},
      {"prelu", prelu},
      {"priorbox", priors(ops::PriorBox)},
      {"priorboxclustered", priors(ops::PriorBoxClustered)},
      {"quantize", as_in_opset("FakeQuantize", 1)},
      {"relu", relu},
      {"relu6", [](Layer& layer) { return clip(layer.input(0), 0.0, layer.real("n", 6)); }},
      {"resample", resample},
      {"reshape", reshape_to_port},
      {"scaleshift", scale_shift},
      {"slice", split_to_ports},
      {"softmax", same_as(ops::Softmax, {{attr::axis, 1}})},
      {"split", split_to_ports},
      {"squeeze", reshape_to_port},
      {"tile", tile},
      {"unsqueeze", reshape_to_port},
  };
  for (const char* type : {"Abs",          "Clamp",      "CTCGreedyDecoder",
                           "Elu",          "Erf",        "Exp",
                           "FakeQuantize", "Floor",      "GRN",
                           "Log",          "MVN",        "PSROIPooling",
                           "ReduceMax",    "ReduceMean", "ReduceMin",
                           "ReduceProd",   "ReduceSum",  "RegionYolo",
                           "ReorgYolo",    "ROIPooling", "ShuffleChannels",
                           "Sigmoid",      "Tanh"}) {
    table.emplace(lower_case(type), as_in_opset(type, 2));
  }
  return table;
}

/// While its inputs have the sizes that the file states, so must its output.
void check_sizes(const Layer& layer, const Exprs& inputs, const Exprs& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].shape() != Shape(port_dims(layer.element, "input", i))) return;
  }
  const Shape& found = outputs.at(0).shape();
  require(!found.is_static() || found.to_ints() == output_dims(layer),
          "its attributes give the shape {}, but its port states {}", found, output_dims(layer));
}

}  // namespace

ImportFunction find_legacy_importer(std::string_view type) {
  static const std::map<std::string, ImportFunction> table = legacy_importers();
  const auto found = table.find(lower_case(type));
  if (found == table.end()) return nullptr;
  return [&import = found->second](Layer& layer) {
    const Exprs inputs = layer.inputs;
    Outputs outputs = import(layer);
    check_sizes(layer, inputs, outputs);
    return outputs;
  };
}

}  // namespace decant::openvino
