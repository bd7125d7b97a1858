#include "decant/frontends/tflite/operator_reader.h"

#include "decant/frontends/tensorflow/importers.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::tflite {

const schema::Tensor* OperatorReader::declared(size_t index) const {
  return index < indices_.size() && indices_[index] >= 0 ? &scope.tensor(indices_[index]) : nullptr;
}

const schema::Tensor& OperatorReader::declared_output() const {
  require(output_count() == 1, "it must have one output");
  return scope.tensor(op.outputs()->Get(0));
}

Expr OperatorReader::stored(size_t index) const {
  if (!declared(index)) return {};
  const bool is_replaced = index < replacements_.size() && replacements_[index];
  return region().adopt(is_replaced ? replacements_[index] : scope.stored(indices_[index]));
}

Expr OperatorReader::optional_input(size_t index) const {
  if (!declared(index) || declared(index)->type() == copied_type) return stored(index);
  return scope.decoded(indices_[index], stored(index));
}

Expr OperatorReader::input(size_t index) const {
  require(declared(index) != nullptr, "input {} is missing", index);
  return optional_input(index);
}

Exprs OperatorReader::inputs() const {
  Exprs all;
  for (size_t index = 0; index < indices_.size(); ++index) {
    all.push_back(input(index));
  }
  return all;
}

Exprs OperatorReader::stored_inputs() const {
  Exprs all;
  for (size_t index = 0; index < indices_.size(); ++index) {
    require(declared(index) != nullptr, "input {} is missing", index);
    all.push_back(stored(index));
  }
  return all;
}

std::span<const uint8_t> OperatorReader::custom_options() const {
  require(op.custom_options() != nullptr, "it lacks its options");
  return {op.custom_options()->data(), op.custom_options()->size()};
}

Exprs OperatorReader::as(std::string_view tensorflow_op, const Attributes& attributes) const {
  const bool is_complex = declared(0) && declared(0)->type() == schema::TensorType::COMPLEX64;
  return tensorflow::import_op(tensorflow_op, region(), inputs(), attributes, is_complex);
}

Expr OperatorReader::as(std::string_view tensorflow_op, const Exprs& operands,
                        const Attributes& attributes) const {
  const bool is_complex = declared(0) && declared(0)->type() == schema::TensorType::COMPLEX64;
  return tensorflow::import_op(tensorflow_op, region(), operands, attributes, is_complex).at(0);
}

const uint8_t* OperatorReader::empty_table() {
  static const flatbuffers::DetachedBuffer buffer = [] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::CreateAdd(builder));
    return builder.Release();
  }();
  return buffer.data();
}

Expr activate(Expr x, schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE:
      return x;
    case schema::Activation::RELU:
      return build(ops::Relu, {x});
    case schema::Activation::RELU_N1_TO_1:
      return clip(x, -1.0, 1.0);
    case schema::Activation::RELU6:
      return clip(x, 0.0, 6.0);
    case schema::Activation::TANH:
      return build(ops::Tanh, {x});
  }
  fail("the fused activation {} is not supported", static_cast<int>(activation));
}

}  // namespace decant::tflite
