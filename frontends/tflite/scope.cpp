#include "decant/frontends/tflite/scope.h"

#include "decant/frontends/tensorflow/loops.h"
#include "decant/frontends/tflite/importers.h"
#include "decant/ir/composites/quantization.h"
#include "decant/ir/convert.h"

namespace decant::tflite {
namespace {

using enum ElementType;

bool is_ordinary(const schema::Tensor& tensor) {
  using enum schema::TensorType;
  return tensor.type() != COMPLEX64 && tensor.type() != RESOURCE && tensor.type() != VARIANT;
}

std::optional<Quantization> quantization_of(const schema::Tensor& tensor, Region& region) {
  const schema::Quantization* given = tensor.quantization();
  if (!given || !is_ordinary(tensor) || !is_integer(type_of(tensor))) return std::nullopt;
  require(given->scheme_type() == schema::Scheme::NONE,
          "the way in which '{}' is quantized is not supported", text_of(tensor.name()));
  const std::vector<float> scales = listed(given->scales());
  if (scales.empty() || scales == std::vector{0.0F}) return std::nullopt;

  Quantization found{region.constant(vector_tensor(scales))};
  const Ints zero_points = ints_of(given->zero_points());
  if (std::ranges::count(zero_points, 0) < std::ssize(zero_points)) {
    found.zero_point = region.constant(convert(vector_tensor(zero_points), type_of(tensor)));
  }
  const int64_t rank = std::ssize(ints_of(tensor.shape()));
  // Older files give a bias the axis of its weights.
  return found.along(rank == 1 ? 0 : given->axis(), rank);
}

/// LiteRT's kernels for these copy quantized elements, whatever scale their output declares.
bool copies_steps(std::string_view type) {
  constexpr std::string_view movers[] = {
      "BROADCAST_TO", "DEPTH_TO_SPACE", "EXPAND_DIMS",   "GATHER", "GATHER_ND",      "MIRROR_PAD",
      "PACK",         "RESHAPE",        "REVERSE_V2",    "SLICE",  "SPACE_TO_DEPTH", "SPLIT",
      "SPLIT_V",      "SQUEEZE",        "STRIDED_SLICE", "TILE",   "TRANSPOSE",      "UNPACK"};
  return std::ranges::count(movers, type) > 0;
}

bool has_same_steps(const schema::Tensor& a, const schema::Tensor& b) {
  return a.type() == b.type() && a.quantization() && b.quantization() &&
         listed(a.quantization()->scales()) == listed(b.quantization()->scales()) &&
         listed(a.quantization()->zero_points()) == listed(b.quantization()->zero_points());
}

}  // namespace

std::string name_of(const schema::Operator& op, const schema::Subgraph& subgraph) {
  const Ints outputs = ints_of(op.outputs());
  return outputs.empty() ? "" : text_of(entry(subgraph.tensors(), outputs[0], "tensor").name());
}

Scope::Scope(Context& context, int64_t subgraph, Region& region)
    : context_(context), subgraph_(context.file.subgraph(subgraph)), region_(region) {}

Exprs Scope::call(Context& context, int64_t subgraph, Region& region, const Exprs& inputs) {
  const tensorflow::Nesting level(context.nesting);
  Scope scope(context, subgraph, region);
  const Ints parameters = ints_of(scope.subgraph_.inputs());
  require(parameters.size() == inputs.size(), "subgraph {} takes {} inputs, but is given {}",
          subgraph, parameters.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(static_cast<bool>(inputs[i]), "input {} is missing", i);
    scope.bind(parameters[i], inputs[i]);
  }
  for (const schema::Operator* op : listed(scope.subgraph_.operators())) {
    scope.import(*op);
  }
  Exprs outputs;
  for (const int64_t output : ints_of(scope.subgraph_.outputs())) {
    outputs.push_back(scope.stored(output));
  }
  return outputs;
}

Expr Scope::stored(int64_t index) {
  if (const auto found = values_.find(index); found != values_.end()) return found->second;
  const schema::Tensor& source = tensor(index);
  const std::optional<Constant> contents = context_.file.contents_of(source);
  require(contents.has_value(), "the tensor '{}' is read before anything sets it",
          text_of(source.name()));
  return values_[index] = region_.constant(*contents);
}

Expr Scope::decoded(int64_t index, Expr value) {
  if (const auto found = exact_.find(value.value()); found != exact_.end()) return found->second;
  const schema::Quantization* given = tensor(index).quantization();
  if (given && given->scheme_as_Blocks())
    return decoded_by_blocks(*given->scheme_as_Blocks(), value);
  const std::optional<Quantization> quantization = quantization_of(tensor(index), region_);
  return quantization ? quantization->dequantize(value) : value;
}

Expr Scope::decoded_by_blocks(const schema::Blocks& blocks, Expr value) {
  require(blocks.size() > 0 && ints_of(blocks.shape()).empty(),
          "blocks of quantization over several axes are not supported");
  const auto per_block = [&](int64_t index) { return reshape(stored(index), {-1, 1}); };
  const Quantization quantization{
      cast(per_block(blocks.scales()), f32),
      blocks.zero_points() < 0 ? Expr() : per_block(blocks.zero_points())};
  return reshape(quantization.dequantize(reshape(value, {-1, blocks.size()})), {shape_of(value)});
}

Expr Scope::encoded(int64_t index, Expr value) const {
  const schema::Tensor& target = tensor(index);
  if (!is_ordinary(target)) return value;
  const std::optional<Quantization> quantization = quantization_of(target, region_);
  if (!quantization || !is_float(value.type())) return cast(value, type_of(target));
  return quantization->quantize(cast(value, f32), type_of(target));
}

void Scope::import(const schema::Operator& op, const Exprs& replacements) {
  const std::string name = name_of(op, subgraph_);
  const std::string type = context_.file.op_name(op);
  const auto import_op = [&] {
    region_.builder().name = name;
    OperatorReader reader(*this, op, replacements);
    const Ints targets = ints_of(op.outputs());
    if (copies_steps(type) && !targets.empty()) reader.copied_type = tensor(targets[0]).type();
    const Exprs outputs = find_importer(type)(reader);
    require(outputs.size() >= targets.size(), "it has {} outputs, and should have {}",
            targets.size(), outputs.size());
    for (size_t i = 0; i < targets.size(); ++i) {
      const Expr value = encoded(targets[i], outputs[i]);
      // Zeros are among the steps, so that a convolution can take the padding over.
      if (type == "PAD" && has_same_steps(tensor(targets[i]), *reader.declared(0))) {
        exact_[value.value()] = outputs[i];
      }
      const std::string tensor_name = text_of(tensor(targets[i]).name());
      const bool is_new = values_.emplace(targets[i], value).second;
      if (is_new && context_.nesting == 0 && !tensor_name.empty())
        value->names.push_back(tensor_name);
    }
  };
  with_context(import_op, "node '{}' ({})", name, type);
}

}  // namespace decant::tflite
