#pragma once

#include <list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "decant/ir/op.h"

namespace decant {

class Node;

/// Notes that travel with a model but do not change its results, as key and value.
using Metadata = std::vector<std::pair<std::string, std::string>>;

struct Use {
  Node* node;
  size_t input;
};

/// One output of a node.
class Value {
 public:
  Node* producer() const { return producer_; }
  size_t index() const { return index_; }
  /// In no particular order. A node that takes the value twice is listed twice.
  const std::vector<Use>& uses() const { return uses_; }

  const ValueType& type() const { return type_; }
  ElementType element() const { return type_.element; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.shape.rank(); }

  /// The contents, if they are known before the graph runs; otherwise null.
  const Constant* constant() const { return type_.constant ? &*type_.constant : nullptr; }
  /// The elements of a constant integer tensor.
  std::optional<Ints> ints() const;
  /// The element of a numeric constant that has just one, whatever its rank.
  std::optional<double> scalar() const;

  /// What the source model calls this tensor.
  Strings names;

 private:
  friend class Graph;

  Node* producer_ = nullptr;
  size_t index_ = 0;
  ValueType type_;
  std::vector<Use> uses_;
};

using Values = std::vector<Value*>;

class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const OpDef& op() const { return *op_; }
  bool is(const OpDef& op) const { return op_ == &op; }
  const Attributes& attrs() const { return attrs_; }
  template <class T>
  decltype(auto) operator[](const Attr<T>& key) const {
    return attrs_[key];
  }

  const Values& inputs() const { return inputs_; }
  Value* input(size_t index) const { return inputs_[index]; }
  const Values& outputs() const { return outputs_; }
  Value* output(size_t index = 0) const { return outputs_[index]; }

  /// Unique in its graph, and below `Graph::id_limit()`: an index for side tables.
  size_t id() const { return id_; }

  /// For a Parameter or a Result, the name of the model's port. Otherwise the name of the source
  /// model's node, which several nodes may share.
  std::string name;
  /// Further names that a port answers to.
  Strings aliases;
  Metadata metadata;

 private:
  friend class Graph;

  const OpDef* op_ = nullptr;
  Attributes attrs_;
  Values inputs_;
  std::vector<size_t> use_slots_;  ///< Where each input lists this node among its uses.
  std::vector<Value> storage_;
  Values outputs_;
  size_t id_ = 0;
  std::list<Node>::iterator position_;
};

/// "node 'conv1' (Convolution)"
std::string to_string(const Node& node);

/// Owns nodes and keeps them in an order in which they can run. Every value has its type from the
/// moment its node is added.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  /// A copy that shares only constants and bodies. Types are inferred afresh.
  Graph clone() const;

  /// Adds a node in front of `before`, or at the end. Its inputs must come earlier.
  Node* add(const OpDef& op, Values inputs, const Attributes& attrs = {}, Node* before = nullptr);
  Value* add_parameter(std::string name, const ValueType& type);
  Node* add_result(std::string name, Value* value);

  /// Removes a node whose outputs have no uses.
  void erase(Node* node);
  void set_input(Node* node, size_t input, Value* value);
  /// Moves the uses and the names of `from` to `to`, which must come before all those uses.
  void replace(Value* from, Value* to);
  /// Changes attributes. The types of later nodes are stale until `infer_types`.
  void set_attrs(Node* node, const Attributes& attrs);
  /// Infers one node's output types again from its inputs.
  void infer_types(Node* node);
  void infer_types();

  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  /// The model's inputs and outputs, in order.
  const std::vector<Node*>& parameters() const { return parameters_; }
  const std::vector<Node*>& results() const { return results_; }
  /// Takes a permutation of `parameters()`.
  void order_parameters(std::vector<Node*> parameters) { parameters_ = std::move(parameters); }
  size_t id_limit() const { return next_id_; }

  std::string name;
  Metadata metadata;
  /// The files that the graph was read from, the model's own first. Writers spare them.
  Strings source_files;

 private:
  static void link(Node* node, size_t input, Value* value);
  static void unlink(Node* node, size_t input);

  std::list<Node> nodes_;
  std::vector<Node*> parameters_;
  std::vector<Node*> results_;
  size_t next_id_ = 0;
};

/// Fails, naming the node, unless order, use lists, attributes, types and port names are sound.
void verify(const Graph& graph);

}  // namespace decant
