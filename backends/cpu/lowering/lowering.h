// From a graph to a program: which nodes run as one, and with which kernels.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "decant/backends/cpu/lowering/quantized.h"
#include "decant/backends/cpu/lowering/weight_store.h"
#include "decant/backends/cpu/plan/planner.h"
#include "decant/ir/graph.h"

namespace decant::cpu {

// The program keeps nothing of the graph, and reads no file. With `bf16`, products with constant
// weights round both their sides to that type.
Program lower(const Graph& graph, const Machine& machine, bool bf16);

// Nodes that become one operation.
struct Fusion {
  std::vector<const Node*> nodes;
  Values inputs;
  Values outputs;
  FusedPlan plan;
};

class Lowering {
 public:
  Lowering(const Graph& graph, const Machine& machine, bool bf16);

  const Kernels& kernels() const { return machine_.kernels; }
  WeightStore& weights() { return weights_; }

  // How the weights that multiply this value may be kept.
  WeightOptions weight_options(const Value* left) const;

  bool is_taken(const Node& node) const { return taken_[node.id()]; }
  // An operation will read the value past the nodes that do, so it must not vanish within one.
  void keep(const Value* value) { kept_.insert(value); }
  bool is_kept(const Value* value) const { return kept_.contains(value); }
  // The only reader of a value, if it is not yet part of an operation.
  const Node* sole_user(const Value* value) const;
  // Whether a value follows from constants and shapes alone.
  bool follows_from_shapes(const Value* value) const {
    return from_shapes_[value->producer()->id()];
  }

  // The operation runs where the last of its nodes stood, so all their inputs are ready. One that
  // reads only what its first node reads may run `early`, where that stood.
  void add(Fusion fusion, bool early = false);

  Program finish() &&;

 private:
  void add_alone(const Node& node);
  void order_operations();
  ValueId id(const Value* value);
  ValueIds ids(const Values& values);
  std::optional<Placement> placement_of(const Value* value);

  const Graph& graph_;
  const Machine& machine_;
  bool bf16_;
  WeightStore weights_;
  Program program_;
  std::unordered_map<const Value*, ValueId> ids_;
  std::unordered_set<const Value*> kept_;
  // By node.
  std::vector<size_t> positions_;
  std::vector<bool> taken_;
  std::vector<bool> from_shapes_;
  // By position.
  std::vector<std::optional<Operation>> operations_;
};

// Each of these adds an operation that starts at the node, or returns false.
bool fuse_byte_product(Lowering& lowering, const Node& node);
bool fuse_byte_table(Lowering& lowering, const Node& node);
bool fuse_byte_images(Lowering& lowering, const Node& node);
bool fuse_depthwise(Lowering& lowering, const Node& node);
bool fuse_convolution(Lowering& lowering, const Node& node);
bool fuse_deconvolution(Lowering& lowering, const Node& node);
bool fuse_weighted_product(Lowering& lowering, const Node& node);
bool fuse_channel_normalization(Lowering& lowering, const Node& node);
bool fuse_normalization(Lowering& lowering, const Node& node);
bool fuse_recurrence(Lowering& lowering, const Node& node);
bool fuse_elementwise(Lowering& lowering, const Node& node);

// Each of these gives the rule for a node of its family, or an empty one.
Rule movement_rule(const Node& node);
Rule elementwise_rule(const Node& node);
Rule predicate_rule(const Node& node);
Rule indexing_rule(const Node& node);
Rule product_rule(const Node& node);
Rule reduction_rule(const Node& node);
Rule interpolation_rule(const Node& node);

// The left side of a product that runs in integers; none for any other node.
std::optional<Dequantized> bytes_multiplied_by(const Node& node);
// The images that a node averages or gates, if it can read their bytes instead.
std::optional<Dequantized> byte_images_read_by(const Node& node);

inline bool is_f32(const Value* value) { return value->element() == ElementType::f32; }

}  // namespace decant::cpu
