#include "decant/backends/cpu/lowering/lowering.h"

#include <algorithm>

#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"

namespace decant::cpu {
namespace {

constexpr std::array kFusers = {fuse_byte_table,
                                fuse_byte_images,
                                fuse_depthwise,
                                fuse_convolution,
                                fuse_deconvolution,
                                fuse_weighted_product,
                                fuse_channel_normalization,
                                fuse_normalization,
                                fuse_recurrence,
                                fuse_elementwise};
constexpr std::array kRuleFinders = {movement_rule,     elementwise_rule, predicate_rule,
                                     indexing_rule,     product_rule,     reduction_rule,
                                     interpolation_rule};

// Whether there is nothing to compute for a node.
bool is_given(const Node& node) {
  if (node.is(ops::Parameter) || node.is(ops::Result)) return true;
  return !node.outputs().empty() && std::ranges::all_of(node.outputs(), &Value::constant);
}

// The channels of a value that is f32 images; 0 if they are not known.
int64_t channels_of(const Value* value) {
  const Shape& shape = value->shape();
  const bool known = is_f32(value) && shape.has_rank() && shape.rank() > 2 && shape[1].is_static();
  return known ? shape[1].value() : 0;
}

bool joins_channels(const Node& node) {
  return node.is(ops::Concat) && channels_of(node.output()) != 0 &&
         normalize_axis(node[attr::axis], node.output()->rank()) == 1 &&
         std::ranges::all_of(node.inputs(), channels_of);
}

std::string name_of(const Node& node) {
  return node.name.empty() ? std::string(node.op().name) : node.name;
}

}  // namespace

Lowering::Lowering(const Graph& graph, const Machine& machine, bool bf16)
    : graph_(graph),
      machine_(machine),
      bf16_(bf16),
      weights_(machine.kernels),
      positions_(graph.id_limit()),
      taken_(graph.id_limit()),
      from_shapes_(graph.id_limit()),
      operations_(graph.nodes().size()) {
  size_t position = 0;
  for (const Node& node : graph.nodes()) {
    positions_[node.id()] = position++;
    taken_[node.id()] = is_given(node);
    from_shapes_[node.id()] =
        node.is(ops::ShapeOf) ||
        (!node.is(ops::Parameter) && std::ranges::all_of(node.inputs(), [&](const Value* input) {
          return follows_from_shapes(input);
        }));
    if (const std::optional<Dequantized> data = bytes_multiplied_by(node)) {
      kept_.insert({data->bytes, data->zero_point, data->step});
    }
    if (const std::optional<Dequantized> data = byte_images_read_by(node)) keep(data->bytes);
  }
}

WeightOptions Lowering::weight_options(const Value* left) const {
  const std::optional<Dequantized> bytes = Dequantized::of(left);
  const bool exact = bytes && !bytes->step;
  return {.may_compress = true, .bf16 = bf16_ && !exact, .exact = exact};
}

const Node* Lowering::sole_user(const Value* value) const {
  if (value->uses().size() != 1 || is_kept(value)) return nullptr;
  const Node* user = value->uses()[0].node;
  return is_taken(*user) ? nullptr : user;
}

ValueId Lowering::id(const Value* value) {
  const auto [entry, is_new] = ids_.try_emplace(value, static_cast<ValueId>(ids_.size()));
  if (!is_new) return entry->second;
  ProgramValue& declared = program_.values.emplace_back();
  if (value->constant() && is_given(*value->producer())) {
    declared.constant = std::make_shared<Known>(weights_.load(*value->constant()));
  }
  return entry->second;
}

ValueIds Lowering::ids(const Values& values) {
  ValueIds result(values.size());
  std::ranges::transform(values, result.begin(), [&](const Value* value) { return id(value); });
  return result;
}

// A value goes into the widest concatenation that takes it. In a DenseNet the narrower ones are
// then the beginnings of that one.
std::optional<Placement> Lowering::placement_of(const Value* value) {
  if (joins_channels(*value->producer())) return Placement{id(value), 0, channels_of(value)};
  std::optional<Use> widest;
  for (const Use& use : value->uses()) {
    if (!joins_channels(*use.node)) continue;
    if (!widest || channels_of(use.node->output()) > channels_of(widest->node->output()))
      widest = use;
  }
  if (!widest) return std::nullopt;
  Placement placement{id(widest->node->output()), 0, channels_of(widest->node->output())};
  for (const Value* earlier : std::span(widest->node->inputs()).first(widest->input)) {
    placement.first_channel += channels_of(earlier);
  }
  return placement;
}

void Lowering::add(Fusion fusion, bool early) {
  size_t position = positions_[fusion.nodes.front()->id()];
  for (const Node* node : fusion.nodes) {
    taken_[node->id()] = true;
    if (!early) position = std::max(position, positions_[node->id()]);
  }
  operations_[position] = {.name = name_of(*fusion.nodes.front()),
                           .inputs = ids(fusion.inputs),
                           .outputs = ids(fusion.outputs),
                           .placement = placement_of(fusion.outputs[0]),
                           .fused = std::move(fusion.plan)};
}

void Lowering::add_alone(const Node& node) {
  Operation operation{
      .name = name_of(node),
      .inputs = ids(node.inputs()),
      .outputs = ids(node.outputs()),
      .placement = node.outputs().empty() ? std::nullopt : placement_of(node.output()),
      .op = &node.op(),
      .attrs = node.attrs()};
  if (node.is(ops::If) || node.is(ops::Loop)) {
    for (const Attribute& attribute : node.attrs()) {
      const Body* body = std::get_if<Body>(&attribute.value);
      if (body)
        operation.bodies[body->get()] = std::make_shared<Program>(lower(**body, machine_, bf16_));
    }
  }
  for (const auto find_rule : kRuleFinders) {
    if (!operation.rule) operation.rule = find_rule(node);
  }
  taken_[node.id()] = true;
  operations_[positions_[node.id()]] = std::move(operation);
}

// Leaves out the fused operations that nothing reads: those that dequantize for integer products.
void Lowering::order_operations() {
  for (const Node* result : graph_.results()) {
    program_.results.push_back(id(result->input(0)));
  }
  std::vector<bool> needed(program_.values.size());
  const auto need = [&](const ValueIds& ids) {
    std::ranges::for_each(ids, [&](ValueId id) { needed[id] = true; });
  };
  need(program_.results);
  std::vector<Operation>& ordered = program_.operations;
  for (auto at = operations_.rbegin(); at != operations_.rend(); ++at) {
    if (!at->has_value()) continue;
    Operation& operation = **at;
    const bool is_read =
        std::ranges::any_of(operation.outputs, [&](ValueId id) -> bool { return needed[id]; });
    if (operation.fused && !is_read) continue;
    need(operation.inputs);
    ordered.push_back(std::move(operation));
  }
  std::ranges::reverse(ordered);
  for (size_t index = 0; index < ordered.size(); ++index) {
    for (const ValueId input : ordered[index].inputs) {
      program_.values[input].last_use = index;
    }
  }
  for (const ValueId result : program_.results) {
    program_.values[result].last_use = ordered.size();
  }
}

Program Lowering::finish() && {
  for (const Node* parameter : graph_.parameters()) {
    program_.parameters.push_back(id(parameter->output()));
  }
  for (const Node& node : graph_.nodes()) {
    if (is_taken(node)) continue;
    if (fuse_byte_product(*this, node)) continue;  // Nothing else would keep its sums exact.
    // Arithmetic on shapes stays node by node, so that planning can do it.
    const bool fusable = !from_shapes_[node.id()] && !node.outputs().empty();
    if (!fusable || std::ranges::none_of(kFusers, [&](auto fuse) { return fuse(*this, node); })) {
      add_alone(node);
    }
  }
  order_operations();
  program_.weights = weights_.fill(machine_.pool);
  return std::move(program_);
}

Program lower(const Graph& graph, const Machine& machine, bool bf16) {
  return Lowering(graph, machine, bf16).finish();
}

}  // namespace decant::cpu
