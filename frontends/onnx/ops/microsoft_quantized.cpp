// The ops that ONNX Runtime's quantizers leave in published models.

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/quantization.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// The real values of the input at `index`, which its scale and zero point follow.
Expr real_input(NodeReader& node, size_t index) {
  return read_quantization(node, index + 1).along(0, 1).dequantize(node.input(index));
}

/// Quantized by the scale and zero point at `index`, to the type of the input `model`.
Expr quantized(NodeReader& node, Expr real, size_t index, size_t model = 0) {
  return read_quantization(node, index).along(0, 1).quantize(real, node.input(model).type());
}

ImportFunction quantized_unary(Expr (*function)(NodeReader&, Expr)) {
  return [function](NodeReader& node) {
    return quantized(node, function(node, real_input(node, 0)), 3);
  };
}

ImportFunction quantized_binary(const OpDef& op) {
  return [&op](NodeReader& node) {
    return quantized(node, binary(op, real_input(node, 0), real_input(node, 3)), 6);
  };
}

Expr sigmoid(NodeReader& /*node*/, Expr x) { return build(ops::Sigmoid, {x}); }

Expr leaky_relu(NodeReader& node, Expr x) {
  return binary(ops::PRelu, x, node.real("alpha", 0.01F));
}

Expr versioned_softmax(NodeReader& node, Expr x) {
  const int64_t axis = node.integer("axis", -1);
  if (node.get<int64_t>("opset") >= 13) return softmax(x, axis);
  return reshape(softmax(flatten(x, axis), 1), {shape_of(x)});
}

Expr windowed_mean(NodeReader& node, Expr x) {
  if (!node.flag("channels_last")) return average_pool(node, x);
  return move_axis(average_pool(node, move_axis(x, -1, 1)), 1, -1);
}

Expr global_mean(NodeReader& node, Expr x) {
  return mean(x, node.flag("channels_last") ? iota(1, x.rank() - 1) : iota(2, x.rank()),
              Axes::keep);
}

Expr quantized_concat(NodeReader& node) {
  Exprs parts;
  for (size_t index = 2; node.optional_input(index); index += 3) {
    parts.push_back(real_input(node, index));
  }
  return quantized(node, concatenate(parts, node.get<int64_t>("axis")), 0, 2);
}

Expr quantized_where(NodeReader& node) {
  return quantized(node, where(node.input(0), real_input(node, 1), real_input(node, 4)), 7, 1);
}

Expr quantized_gemm(NodeReader& node) {
  const auto matrix = [&](size_t input, std::string_view transposed) {
    return node.flag(transposed) ? transpose(node.input(input), {1, 0}) : node.input(input);
  };
  const Quantization a = read_quantization(node, 1);
  const Quantization b = read_quantization(node, 4);
  const Expr sums =
      integer_matmul(matrix(0, "transA"), a.zero_point, matrix(3, "transB"), b.zero_point);
  const Expr biased = plus_optional(sums, node.optional_input(6));
  const Expr unit = a.scale * b.scale * node.real("alpha", 1);
  if (!node.optional_input(7)) return cast(biased, f32) * unit;
  return requantize(biased, unit, read_quantization(node, 7));
}

Expr matmul_integer_to_float(NodeReader& node) {
  const Expr product = real_product(node.input(0), {node.input(2), node.optional_input(4)},
                                    node.input(1), {node.input(3), node.optional_input(5)});
  return plus_optional(product, node.optional_input(6));
}

Expr dynamic_quantize_matmul(NodeReader& node) {
  const auto [a, of_a] = quantize_dynamically(node.input(0));
  return plus_optional(real_product(a, of_a, node.input(1), read_quantization(node, 2)),
                       node.optional_input(4));
}

/// Another source's bytes, without the claim that they are elements in memory.
class BytesOf final : public ByteSource {
 public:
  explicit BytesOf(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}
  void read(uint64_t offset, std::span<std::byte> out) const override {
    source_->read(offset, out);
  }

 private:
  std::shared_ptr<const ByteSource> source_;
};

/// A constant of bytes, seen as `rows` rows of the narrower numbers that are packed into them.
Expr unpacked(Expr bytes, ElementType type, int64_t rows) {
  const Constant* packed = bytes->constant();
  require(packed && packed->type() == u8 && rows > 0 && packed->size() % rows == 0,
          "expected {} rows of packed u8 in an initializer, found {}", rows, bytes->type());
  const Ints dims{rows, packed->size() / rows * 8 / bit_width(type)};
  return bytes.region().constant({type, dims, std::make_shared<BytesOf>(packed->source())});
}

ElementType packed_type(NodeReader& node) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8, found {}", bits);
  return parse_element_type(concat("u{}", bits));
}

/// The zero point of packed numbers that have none: the middle of their range.
Expr middle_of(Region& region, ElementType type) {
  return region.scalar(1 << (bit_width(type) - 1), type);
}

Expr first_columns(Expr rows, int64_t count) {
  return rows.shape()[1] == count ? rows : slice(rows, 1, 0, count);
}

/// Rows of an embedding table that is quantized in blocks along them.
Expr gather_block_quantized(NodeReader& node) {
  Expr table = with_rank(node.input(0), 2);
  const Expr scales = with_rank(node.input(2), 2);
  require(normalize_axis(node.integer("gather_axis", 0), 2) == 0 &&
              normalize_axis(node.integer("quantize_axis", 1), 2) == 1,
          "only the rows of a matrix that is quantized along them can be gathered");
  const ElementType type = packed_type(node);
  Expr zero_points = node.optional_input(3);
  const bool is_packed = table.type() == u8;
  if (is_packed) {
    const int64_t rows = fixed_size(table, 0, "the number of rows");
    table = unpacked(table, type, rows);
    if (zero_points) zero_points = unpacked(zero_points, type, rows);
  }
  // Where a row's zero points end within a byte, ONNX Runtime and its schema disagree on the next.
  require(!zero_points || zero_points.shape() == scales.shape(),
          "each row's zero points must fill whole bytes; quantize with another block size");

  const Expr block_of = arange(size_of(table, 1)) / node.count("block_size", 128);
  const auto picked = [&](Expr rows) { return gather(rows, node.input(1), 0); };
  Quantization per_element{gather(picked(scales), block_of, -1)};
  if (zero_points)
    per_element.zero_point = gather(cast(picked(zero_points), scales.type()), block_of, -1);
  if (!zero_points && is_packed) per_element.zero_point = middle_of(node.region(), type);
  return per_element.dequantize(picked(table));
}

Expr matmul_n_bits(NodeReader& node) {
  const int64_t depth = node.count("K");
  const int64_t columns = node.count("N");
  const int64_t block = node.count("block_size");
  node.ignore("accuracy_level");  // It permits less precision, and does not ask for it.

  const ElementType type = packed_type(node);
  const int64_t blocks = (depth + block - 1) / block;
  Expr zero_points = node.optional_input(3);
  if (zero_points && zero_points.type() == u8)
    zero_points = first_columns(unpacked(zero_points, type, columns), blocks);
  const Quantization per_block{
      reshape(node.input(2), {columns, blocks, 1}),
      zero_points ? reshape(zero_points, {columns, blocks, 1}) : middle_of(node.region(), type)};

  const Expr stored = reshape(unpacked(node.input(1), type, columns), {columns, blocks, block});
  const Expr weights =
      first_columns(reshape(per_block.dequantize(stored), {columns, blocks * block}), depth);
  return plus_optional(matmul_transposed(node.input(0), weights), node.optional_input(5));
}

}  // namespace

Importers microsoft_quantized_importers() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_quantize_matmul},
      {"com.microsoft.GatherBlockQuantized", 1, gather_block_quantized},
      {"com.microsoft.MatMulIntegerToFloat", 1, matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", 1, matmul_n_bits},
      {"com.microsoft.QGemm", 1, quantized_gemm},
      {"com.microsoft.QLinearAdd", 1, quantized_binary(ops::Add)},
      {"com.microsoft.QLinearAveragePool", 1, quantized_unary(windowed_mean)},
      {"com.microsoft.QLinearConcat", 1, quantized_concat},
      {"com.microsoft.QLinearGlobalAveragePool", 1, quantized_unary(global_mean)},
      {"com.microsoft.QLinearLeakyRelu", 1, quantized_unary(leaky_relu)},
      {"com.microsoft.QLinearMul", 1, quantized_binary(ops::Multiply)},
      {"com.microsoft.QLinearSigmoid", 1, quantized_unary(sigmoid)},
      {"com.microsoft.QLinearSoftmax", 1, quantized_unary(versioned_softmax)},
      {"com.microsoft.QLinearWhere", 1, quantized_where},
  };
}

}  // namespace decant::onnx
