#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "decant/ir/attributes.h"
#include "decant/ir/error.h"
#include "decant/ir/value_type.h"

namespace decant {

struct OpDef;

/// What an op's `infer` is given. At run time every input is a known constant, so the same
/// function yields concrete shapes and validates concrete arguments.
struct Inference {
  const Attributes& attrs;
  std::span<const ValueType* const> inputs;

  size_t count() const { return inputs.size(); }
  const ValueType& operator[](size_t input) const { return *inputs[input]; }
  const Shape& shape(size_t input) const { return inputs[input]->shape; }
  /// Whether every input has a known rank.
  bool ranked() const;

  /// The elements of an integer input, if they are all known.
  std::optional<Ints> ints(size_t input) const;
  /// The one element of an input, if it is known.
  std::optional<int64_t> integer(size_t input) const;
  std::optional<double> real(size_t input) const;
  /// The elements of a short integer input, unknown ones as new symbols; nothing if even their
  /// number is unknown.
  std::optional<Dims> dims(size_t input) const;

  /// The element type that the inputs [first, last) share. Fails if they differ.
  ElementType common_element(size_t first = 0, size_t last = SIZE_MAX) const;
  /// `common_element`, which must also be a floating-point type.
  ElementType common_float(size_t first = 0, size_t last = SIZE_MAX) const;
  void require_integer(size_t input) const;
};

/// What an op's `evaluate` is given, after `infer` has accepted the inputs. Each output whose
/// shape `infer` could tell is allocated; `evaluate` fills it or assigns another tensor to it, even
/// a view of an input. It is not called when all outputs are known to be empty.
struct Evaluation {
  const Attributes& attrs;
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;

  /// An input converted to f64, in which most reference arithmetic is done.
  Tensor reals(size_t input) const;
  Ints ints(size_t input) const;
  /// Assigns `result` to an output, converted to the output's type.
  void store(const Tensor& result, size_t output = 0) const;
};

struct Arity {
  static constexpr size_t any = SIZE_MAX;

  size_t min = 1;
  size_t max = min;
};

/// Facts that let one pass or kernel serve a whole class of ops.
struct Traits {
  /// An output element depends only on the input elements at its place, after broadcasting.
  bool elementwise = false;
  bool commutative = false;
  /// The one output is input 0 under another shape. Such an op needs no `evaluate`.
  bool reshapes = false;
  /// The outputs are elements of input 0 (of all inputs, if the op takes any number), picked by
  /// their positions alone.
  bool moves_data = false;
  /// Two runs on equal inputs may differ, so the op is neither folded nor merged.
  bool impure = false;
  /// The node stays even if nothing uses its outputs.
  bool has_effect = false;
  /// The inputs from this one on are scales, limits or coordinates, in which a small error can
  /// have a large effect. They are never compressed.
  size_t first_exact_input = SIZE_MAX;
};

/// All that Decant knows of an op. The ops are OpenVINO's, in one revision each.
struct OpDef {
  std::string_view name;
  /// The op set in which IR has this op with this meaning; 0 for an op of our own.
  int opset = 0;
  Arity inputs;
  std::vector<AttrSpec> backend_attrs;
  Traits traits;
  /// The output types. Fails, with a reason, on inputs that the op does not take.
  ValueTypes (*infer)(const Inference&) = nullptr;
  void (*evaluate)(const Evaluation&) = nullptr;
  /// The layer type in IR, where it is not `name`.
  std::string_view ir_name;

  const AttrSpec* find_attr(std::string_view attribute) const;
};

/// Adds an op to the registry. The result lives as long as the process.
const OpDef& define(OpDef op);
/// The op of that name, in any letter case, or null.
const OpDef* find_op(std::string_view name);
/// Every op, by name.
std::vector<const OpDef*> all_ops();

/// `given` with the op's defaults filled in. Fails on a missing or a foreign attribute.
Attributes complete_attributes(const OpDef& op, const Attributes& given);

/// The output types of an op with complete attributes. It follows the contents of small tensors,
/// so that shape arithmetic resolves; an output that is thereby known has its `constant` set.
ValueTypes infer(const OpDef& op, const Attributes& attrs,
                 std::span<const ValueType* const> inputs);

/// Runs the op's reference implementation; missing attributes take their defaults. An output may
/// share memory with an input.
Tensors evaluate(const OpDef& op, std::span<const Tensor> inputs, const Attributes& attrs = {});
/// The first output of `evaluate`, for ops that are computed from other ops.
Tensor compute(const OpDef& op, const Tensors& inputs, const Attributes& attrs = {});

}  // namespace decant
