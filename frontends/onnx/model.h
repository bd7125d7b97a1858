#pragma once

// An ONNX file's contents as plain data, which keeps the generated protobuf code in one place.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "decant/ir/attributes.h"
#include "decant/ir/value_type.h"

namespace decant::onnx {

struct GraphDef;
using Subgraph = std::shared_ptr<const GraphDef>;

/// In a function's body: stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// Holds monostate for the kinds of attribute that no op takes.
using AttributeValue = std::variant<std::monostate, int64_t, double, std::string, Ints, Reals,
                                    Strings, Constant, ValueType, Subgraph, AttributeReference>;

struct AttributeDef {
  std::string name;
  AttributeValue value;
};
using AttributeDefs = std::vector<AttributeDef>;

struct NodeDef {
  /// The node's own name, or else that of its first output.
  std::string name;
  /// Empty for the standard ops.
  std::string domain;
  /// With its domain in front, and any overload behind: "Relu", "com.microsoft.Gelu", "a.F:int".
  std::string op;
  /// An empty name stands for an optional input or output that is left out.
  Strings inputs;
  Strings outputs;
  AttributeDefs attributes;
};

struct PortDef {
  std::string name;
  std::optional<ValueType> type;
};

struct GraphDef {
  std::string name;
  /// Without those that have an initializer.
  std::vector<PortDef> inputs;
  Strings outputs;
  std::vector<std::pair<std::string, Constant>> initializers;
  /// In an order in which they can run.
  std::vector<NodeDef> nodes;
};

/// The opset of each domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  AttributeDefs defaults;
};

struct ModelDef {
  GraphDef graph;
  Opsets opsets;
  /// By `NodeDef::op`.
  std::map<std::string, FunctionDef, std::less<>> functions;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// The model's file, then those of its external data.
  Strings files;
};

ModelDef load_model(const std::string& path);

/// The element type that a `TensorProto.DataType` stands for.
ElementType element_type_of_code(int64_t code);

/// A node's inputs, and then the names that its sub-graphs take from outside.
std::vector<std::string_view> names_read_by(const NodeDef& node);

/// Puts every node after those whose outputs it reads. Fails on a cycle.
void sort_nodes(std::vector<NodeDef>& nodes);

}  // namespace decant::onnx
