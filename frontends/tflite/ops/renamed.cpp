// Operators that are ops of TensorFlow. Each output takes the type that the file declares for it,
// so options that name types need no reading.

#include "decant/frontends/tflite/importers.h"

namespace decant::tflite {
namespace {

constexpr std::pair<std::string_view, std::string_view> without_options[] = {
    {"ABS", "Abs"},
    {"ADD_N", "AddN"},
    {"ARG_MAX", "ArgMax"},
    {"ARG_MIN", "ArgMin"},
    {"ATAN2", "Atan2"},
    {"BATCH_TO_SPACE_ND", "BatchToSpaceND"},
    {"BITWISE_XOR", "BitwiseXor"},
    {"BROADCAST_ARGS", "BroadcastArgs"},
    {"BROADCAST_TO", "BroadcastTo"},
    {"CEIL", "Ceil"},
    {"COMPLEX_ABS", "ComplexAbs"},
    {"COS", "Cos"},
    {"DENSIFY", "Identity"},
    {"DEQUANTIZE", "Identity"},
    {"ELU", "Elu"},
    {"EQUAL", "Equal"},
    {"EXP", "Exp"},
    {"EXPAND_DIMS", "ExpandDims"},
    {"FILL", "Fill"},
    {"FLOOR", "Floor"},
    {"FLOOR_DIV", "FloorDiv"},
    {"FLOOR_MOD", "FloorMod"},
    {"GATHER_ND", "GatherNd"},
    {"GREATER", "Greater"},
    {"GREATER_EQUAL", "GreaterEqual"},
    {"IMAG", "Imag"},
    {"LESS", "Less"},
    {"LESS_EQUAL", "LessEqual"},
    {"LOG", "Log"},
    {"LOGICAL_AND", "LogicalAnd"},
    {"LOGICAL_NOT", "LogicalNot"},
    {"LOGICAL_OR", "LogicalOr"},
    {"LOGISTIC", "Sigmoid"},
    {"LOG_SOFTMAX", "LogSoftmax"},
    {"MATRIX_DIAG", "MatrixDiag"},
    {"MATRIX_SET_DIAG", "MatrixSetDiag"},
    {"MAXIMUM", "Maximum"},
    {"MINIMUM", "Minimum"},
    {"NEG", "Neg"},
    {"NOT_EQUAL", "NotEqual"},
    {"PAD", "Pad"},
    {"PADV2", "PadV2"},
    {"POW", "Pow"},
    {"QUANTIZE", "Identity"},
    {"RANGE", "Range"},
    {"RANK", "Rank"},
    {"REAL", "Real"},
    {"RELU", "Relu"},
    {"RELU6", "Relu6"},
    {"REVERSE_V2", "ReverseV2"},
    {"RFFT2D", "RFFT2D"},
    {"RIGHT_SHIFT", "RightShift"},
    {"ROUND", "Round"},
    {"RSQRT", "Rsqrt"},
    {"SCATTER_ND", "ScatterNd"},
    {"SEGMENT_SUM", "SegmentSum"},
    {"SELECT", "Select"},
    {"SELECT_V2", "SelectV2"},
    {"SHAPE", "Shape"},
    {"SIGN", "Sign"},
    {"SIN", "Sin"},
    {"SLICE", "Slice"},
    {"SPACE_TO_BATCH_ND", "SpaceToBatchND"},
    {"SPARSE_TO_DENSE", "SparseToDense"},
    {"SPLIT_V", "SplitV"},
    {"SQRT", "Sqrt"},
    {"SQUARE", "Square"},
    {"SQUARED_DIFFERENCE", "SquaredDifference"},
    {"TANH", "Tanh"},
    {"TILE", "Tile"},
    {"TOPK_V2", "TopKV2"},
    {"TRANSPOSE", "Transpose"},
    {"UNIQUE", "Unique"},
    {"UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax"},
    {"UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin"},
    {"UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd"},
    {"UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"},
    {"WHERE", "Where"},
    {"ZEROS_LIKE", "ZerosLike"},
};

/// For an operator whose options give the op's attributes.
template <class Options>
ImportFunction with(std::string_view op, Attributes (*translate)(const Options&)) {
  return [=](OperatorReader& node) { return node.as(op, translate(node.options<Options>())); };
}

/// For one whose only option is an activation.
template <class Options>
ImportFunction activated(std::string_view op) {
  return [op](OperatorReader& node) {
    return activate(node.as(op)[0], node.options<Options>().activation());
  };
}

Attributes batch_matmul(const schema::BatchMatMul& given) {
  return {{"adj_x", given.adj_x()}, {"adj_y", given.adj_y()}};
}

template <class Options>
Attributes blocks(const Options& given) {
  return {{"block_size", given.block_size()}};
}

Attributes bucketize(const schema::Bucketize& given) {
  const std::vector<float> edges = listed(given.boundaries());
  return {{"boundaries", Reals(edges.begin(), edges.end())}};
}

Attributes cumsum(const schema::Cumsum& given) {
  return {{"exclusive", given.exclusive()}, {"reverse", given.reverse()}};
}

Attributes fake_quant(const schema::FakeQuant& given) {
  return {{"min", given.min()},
          {"max", given.max()},
          {"num_bits", given.num_bits()},
          {"narrow_range", given.narrow_range()}};
}

Attributes leaky_relu(const schema::LeakyRelu& given) { return {{"alpha", given.alpha()}}; }

Attributes local_response(const schema::LocalResponseNormalization& given) {
  return {{"depth_radius", given.radius()},
          {"bias", given.bias()},
          {"alpha", given.alpha()},
          {"beta", given.beta()}};
}

Attributes mirror_pad(const schema::MirrorPad& given) {
  return {{"mode", given.is_symmetric() ? "SYMMETRIC" : "REFLECT"}};
}

template <class Options>
Attributes new_axis(const Options& given) {
  return {{"axis", given.axis()}};
}

Attributes random(const schema::Random& given) {
  return {{"dtype", ElementType::f32}, {"seed", given.seed()}, {"seed2", given.seed2()}};
}

Attributes reducer(const schema::Reducer& given) { return {{"keep_dims", given.keep_dims()}}; }

template <class Options>
Attributes resize(const Options& given) {
  return {{"align_corners", given.align_corners()},
          {"half_pixel_centers", given.half_pixel_centers()}};
}

Attributes reverse_sequence(const schema::ReverseSequence& given) {
  return {{"seq_dim", given.seq_dim()}, {"batch_dim", given.batch_dim()}};
}

Attributes squeeze(const schema::Squeeze& given) {
  return {{"squeeze_dims", ints_of(given.axes())}};
}

Attributes unpack(const schema::Unpack& given) {
  return {{"num", given.count()}, {"axis", given.axis()}};
}

Expr strided_slice(OperatorReader& node) {
  const auto& given = node.options<schema::StridedSlice>();
  const Expr ends = given.end_is_offset() ? node.input(1) + node.input(2) : node.input(2);
  return node.as("StridedSlice", {node.input(0), node.input(1), ends, node.input(3)},
                 {{"begin_mask", given.begin_mask()},
                  {"end_mask", given.end_mask()},
                  {"ellipsis_mask", given.ellipsis_mask()},
                  {"new_axis_mask", given.new_axis_mask()},
                  {"shrink_axis_mask", given.shrink_axis_mask()}});
}

/// Early files have the shape only among the options, with [0] for a scalar's.
Expr reshape(OperatorReader& node) {
  Expr sizes = node.optional_input(1);
  if (!sizes || sizes.rank() != 1) {
    const Ints given = ints_of(node.options<schema::Reshape>().new_shape());
    sizes = node.region().ints(given == Ints{0} ? Ints{} : given);
  }
  return node.as("Reshape", {node.input(0), sizes}, {});
}

Expr gather_slices(OperatorReader& node) {
  const auto& given = node.options<schema::Gather>();
  return node.as("GatherV2", {node.input(0), node.input(1), node.region().integer(given.axis())},
                 {{"batch_dims", given.batch_dims()}});
}

ImportFunction suppression(std::string_view op) {
  return [op](OperatorReader& node) { return node.as(op, {{"pad_to_max_output_size", true}}); };
}

}  // namespace

Importers renamed_importers() {
  using Node = OperatorReader&;
  Importers table{
      {"ADD", activated<schema::Add>("AddV2")},
      {"BATCH_MATMUL", with("BatchMatMulV2", batch_matmul)},
      {"BUCKETIZE", with("Bucketize", bucketize)},
      {"CUMSUM", with("Cumsum", cumsum)},
      {"DEPTH_TO_SPACE", with("DepthToSpace", blocks<schema::DepthToSpace>)},
      {"DIV", activated<schema::Div>("Div")},
      {"FAKE_QUANT", with("FakeQuantWithMinMaxArgs", fake_quant)},
      {"GATHER", gather_slices},
      {"LEAKY_RELU", with("LeakyRelu", leaky_relu)},
      {"LOCAL_RESPONSE_NORMALIZATION", with("LRN", local_response)},
      {"MEAN", with("Mean", reducer)},
      {"MIRROR_PAD", with("MirrorPad", mirror_pad)},
      {"MUL", activated<schema::Mul>("Mul")},
      {"NON_MAX_SUPPRESSION_V4", suppression("NonMaxSuppressionV4")},
      {"NON_MAX_SUPPRESSION_V5", suppression("NonMaxSuppressionV5")},
      {"ONE_HOT", with("OneHot", new_axis<schema::OneHot>)},
      {"PACK", with("Pack", new_axis<schema::Pack>)},
      {"RANDOM_UNIFORM", with("RandomUniform", random)},
      {"REDUCE_ALL", with("All", reducer)},
      {"REDUCE_ANY", with("Any", reducer)},
      {"REDUCE_MAX", with("Max", reducer)},
      {"REDUCE_MIN", with("Min", reducer)},
      {"REDUCE_PROD", with("Prod", reducer)},
      {"RESHAPE", reshape},
      {"RESIZE_BILINEAR", with("ResizeBilinear", resize<schema::ResizeBilinear>)},
      {"RESIZE_NEAREST_NEIGHBOR",
       with("ResizeNearestNeighbor", resize<schema::ResizeNearestNeighbor>)},
      {"REVERSE_SEQUENCE", with("ReverseSequence", reverse_sequence)},
      {"SPACE_TO_DEPTH", with("SpaceToDepth", blocks<schema::SpaceToDepth>)},
      {"SPLIT", [](Node node) { return node.as("Split", {{"num_split", node.output_count()}}); }},
      {"SQUEEZE", with("Squeeze", squeeze)},
      {"STRIDED_SLICE", strided_slice},
      {"SUB", activated<schema::Sub>("Sub")},
      {"SUM", with("Sum", reducer)},
      {"UNPACK", with("Unpack", unpack)},
  };
  for (const auto& [name, op] : without_options) {
    table.emplace(name, [op = op](Node node) { return node.as(op); });
  }
  return table;
}

}  // namespace decant::tflite
