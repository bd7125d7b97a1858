#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "decant/ir/graph.h"

// What an exporter works with. It is given one node, and emits the ONNX nodes that do the same.

namespace decant::onnx {

/// A tensor of the ONNX graph. The empty name leaves an optional input out.
using Name = std::string;
using Names = std::vector<Name>;

/// A body as an attribute, with a name for each of its parameters.
struct NestedGraph {
  const Graph* body;
  /// Those that are empty become the ONNX graph's inputs. The others are tensors from outside.
  Names arguments;
  /// ONNX gives a loop's body the condition as its second input.
  bool takes_condition = false;
};

struct Setting {
  const char* name;
  std::variant<int64_t, double, std::string, Ints, Strings, ElementType, NestedGraph> value;
};
using Settings = std::vector<Setting>;

class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual Name name_of(const Value* value) = 0;
  virtual Name constant(const Constant& contents) = 0;
  virtual Names emit(std::string_view op, const Names& inputs, const Settings& settings,
                     size_t outputs) = 0;
  /// What is emitted also does the work of `user`, the only one of the current node.
  virtual void absorb(const Node& user) = 0;

  Name op(std::string_view op, const Names& inputs, const Settings& settings = {}) {
    return emit(op, inputs, settings, 1)[0];
  }
  Name ints(const Ints& numbers);
  Name scalar(double number, ElementType type);
  Name cast(const Name& x, ElementType from, ElementType to);
  Name transpose(const Name& x, const Ints& order) {
    return op("Transpose", {x}, {{"perm", order}});
  }

  /// The value with elements of `type`.
  Name as(const Value* value, ElementType type);
  /// The same with one axis, and with none.
  Name as_vector(const Value* value, ElementType type = ElementType::i64);
  Name as_scalar(const Value* value, ElementType type);
};

/// Gives a name for each of the node's outputs, or the empty one for an output without uses.
struct Exported : Names {
  Exported(Name only) : Names{std::move(only)} {}
  Exported(Names all) : Names(std::move(all)) {}
};

struct Exporter {
  const OpDef* op;
  std::function<Exported(Emitter&, const Node&)> emit;
};
using Exporters = std::vector<Exporter>;

/// For an op whose inputs and meaning are just those of ONNX's.
Exporter direct(const OpDef& op, std::string_view onnx_name = {});
/// The elements of an input that ONNX takes as an attribute.
Ints constant_input(const Node& node, size_t input, std::string_view what);

Exporters arithmetic_exporters();
Exporters movement_exporters();
Exporters network_exporters();

}  // namespace decant::onnx
