#pragma once

#include "decant/frontends/tflite/scope.h"

namespace decant::tflite {

/// One operator as its importer sees it.
class OperatorReader {
 public:
  OperatorReader(Scope& scope, const schema::Operator& op, const Exprs& replacements)
      : scope(scope), op(op), indices_(ints_of(op.inputs())), replacements_(replacements) {}

  Region& region() const { return scope.region(); }

  /// An input in real numbers. The optional one is absent if the operator leaves it out.
  Expr input(size_t index) const;
  Expr optional_input(size_t index) const;
  Exprs inputs() const;
  /// The inputs as they are stored, quantized or not.
  Exprs stored_inputs() const;
  /// How the file declares an input. Null if it is left out.
  const schema::Tensor* declared(size_t index) const;
  /// The same for the only output.
  const schema::Tensor& declared_output() const;
  int64_t output_count() const { return std::ssize(ints_of(op.outputs())); }

  /// An operator without options has the defaults.
  template <class T>
  const T& options() const {
    const T* given = op.options_as<T>();
    require(given || op.options_type() == schema::Options::NONE, "it has another op's options");
    return given ? *given : *flatbuffers::GetRoot<T>(empty_table());
  }
  std::span<const uint8_t> custom_options() const;

  /// The outputs of the op of TensorFlow that does the same, on all inputs or on these.
  Exprs as(std::string_view tensorflow_op, const Attributes& attributes = {}) const;
  Expr as(std::string_view tensorflow_op, const Exprs& operands,
          const Attributes& attributes) const;

  Scope& scope;
  const schema::Operator& op;
  /// Inputs of this type are given as they are stored.
  std::optional<schema::TensorType> copied_type;

 private:
  static const uint8_t* empty_table();
  Expr stored(size_t index) const;

  Ints indices_;
  const Exprs& replacements_;
};

/// The activation that an operator has fused into it.
Expr activate(Expr x, schema::Activation activation);

}  // namespace decant::tflite
