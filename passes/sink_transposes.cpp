// Each Transpose suggests another order for the axes of the tensor on either side of it. The
// suggestion spreads through every connected node that does not care about the order. If fewer
// Transposes are then needed at the edges of that area, the area is rebuilt in the new order.

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

/// Areas that touch are rebuilt in separate rounds. Real models need two.
constexpr int max_rounds = 8;

struct Reordering {
  Frame frame;
  Ints order;
};
/// By node id.
using Area = std::unordered_map<size_t, Reordering>;

/// The value that a Transpose was made from; any other value itself.
const Value* source_of(const Value* value) {
  return transpose_order(value->producer()) ? value->producer()->input(0) : value;
}

bool is_convolution(const Node& node) {
  return node.is(ops::Convolution) || node.is(ops::GroupConvolution) ||
         node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
}

class Suggestion {
 public:
  Suggestion(const Value* value, const Ints& order) : open_{{value, order}} {
    while (!open_.empty()) {
      const auto [next, next_order] = std::move(open_.back());
      open_.pop_back();
      if (!is_stored(next)) spread_from(next, next_order);
    }
  }

  const Area& area() const { return area_; }
  /// The tensors in and around the area, as they are before any Transpose.
  const std::unordered_set<const Value*>& sources() const { return sources_; }
  /// The tensors that it gives a new order. Each would make the same suggestion.
  const std::unordered_map<const Value*, Ints>& orders() const { return orders_; }

 private:
  void spread_from(const Value* value, const Ints& order) {
    sources_.insert(source_of(value));
    if (std::ranges::is_sorted(order) || !orders_.emplace(value, order).second) return;
    take_in(*value->producer(), std::nullopt, order);
    for (const Use& use : value->uses()) {
      take_in(*use.node, use.input, order);
    }
  }

  /// Gives `order` to one of the node's inputs, or else to its outputs.
  void take_in(const Node& node, std::optional<size_t> input, const Ints& order) {
    if (area_.contains(node.id())) return;
    const std::optional<Frame> frame = frame_of(node);
    if (!frame || (input ? *input >= frame->inputs.size() : !frame->outputs)) return;
    const Ints frame_order = frame->widen(order, input ? frame->inputs[*input] : *frame->outputs);
    if (!suits(node, frame_order)) return;
    area_.emplace(node.id(), Reordering{*frame, frame_order});
    for (size_t i = 0; i < frame->inputs.size(); ++i) {
      open_.emplace_back(node.input(i), Frame::narrow(frame_order, frame->inputs[i]));
    }
    if (!frame->outputs) return;
    for (const Value* output : node.outputs()) {
      open_.emplace_back(output, Frame::narrow(frame_order, *frame->outputs));
    }
  }

  std::vector<std::pair<const Value*, Ints>> open_;
  Area area_;
  std::unordered_set<const Value*> sources_;
  std::unordered_map<const Value*, Ints> orders_;
};

/// The orders in which a tensor's users want it once `area` is rebuilt, and for each whether a
/// convolution is among them.
std::map<Ints, bool> wanted_orders(const Value* source, const Area& area) {
  std::map<Ints, bool> wanted;
  const auto note = [&](const Use& use, Ints order) {
    const auto found = area.find(use.node->id());
    if (found != area.end() && use.input < found->second.frame.inputs.size()) {
      const auto& [frame, frame_order] = found->second;
      order = compose_orders(order, Frame::narrow(frame_order, frame.inputs[use.input]));
    }
    wanted[order] |= is_convolution(*use.node);
  };
  for (const Use& use : source->uses()) {
    const std::optional<Ints> order = use.input == 0 ? transpose_order(use.node) : std::nullopt;
    if (!order) {
      note(use, iota(0, source->rank()));
      continue;
    }
    for (const Use& later : use.node->output()->uses()) {
      note(later, *order);
    }
  }
  return wanted;
}

/// The price of the Transposes that a tensor needs once `area` is rebuilt. Those that move data
/// outweigh all else. Among equal numbers of them, one that parts a convolution from its padding or
/// its scales is the worse.
int64_t transposing_cost(const Value* source, const Area& area) {
  constexpr int64_t moving_data = 1000;
  if (!source->shape().has_rank()) return moving_data;
  Ints made = iota(0, source->rank());
  const auto found = area.find(source->producer()->id());
  if (found != area.end() && found->second.frame.outputs) {
    made = Frame::narrow(found->second.order, *found->second.frame.outputs);
  }
  Dims dims;
  for (const int64_t axis : made) {
    dims.push_back(source->shape()[axis]);
  }
  int64_t cost = 0;
  for (const auto& [order, feeds_convolution] : wanted_orders(source, area)) {
    if (order == made) continue;
    cost +=
        moves_only_unit_axes(dims, compose_orders(inverse_order(made), order)) ? 1 : moving_data;
    cost += (feeds_convolution ? 1 : 0) + (is_convolution(*source->producer()) ? 1 : 0);
  }
  return cost;
}

bool pays_off(const Suggestion& suggestion) {
  int64_t saving = 0;
  for (const Value* source : suggestion.sources()) {
    saving += transposing_cost(source, {}) - transposing_cost(source, suggestion.area());
  }
  return saving > 0;
}

/// The areas worth rebuilding, of which no two touch.
Area choose_areas(const Graph& graph) {
  Area chosen;
  std::unordered_set<const Value*> taken;
  std::set<std::pair<const Value*, Ints>> tried;
  const auto consider = [&](const Value* value, const Ints& order) {
    if (tried.contains({value, order})) return;
    const Suggestion suggestion(value, order);
    tried.insert(suggestion.orders().begin(), suggestion.orders().end());
    const auto is_taken = [&](const Value* source) { return taken.contains(source); };
    if (std::ranges::any_of(suggestion.sources(), is_taken) || !pays_off(suggestion)) return;
    taken.insert(suggestion.sources().begin(), suggestion.sources().end());
    chosen.insert(suggestion.area().begin(), suggestion.area().end());
  };
  for (const Node& node : graph.nodes()) {
    const std::optional<Ints> order = transpose_order(&node);
    if (!order) continue;
    consider(node.output(), inverse_order(*order));
    consider(node.input(0), *order);
  }
  return chosen;
}

Value* transpose_stored_form(Builder& builder, Node& node) {
  const std::optional<Ints> order = transpose_order(&node);
  const Value* weights = node.input(0);
  if (!order || weights->constant() || weights->uses().size() > 1) return nullptr;
  if (!is_stored(weights) || is_absorbed_by_product(node)) return nullptr;
  const std::optional<Frame> frame = frame_of(*weights->producer());
  if (!frame || std::ranges::is_sorted(*order)) return nullptr;
  return reordered(builder, *weights->producer(), *frame, *order)[0]->producer()->input(0);
}

Value* reshape_instead(Builder& builder, Node& node) {
  const std::optional<Ints> order = transpose_order(&node);
  Value* x = node.input(0);
  if (!order || !moves_only_unit_axes(x->shape(), *order)) return nullptr;
  Ints target;
  Ints dropped;
  Ints added;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const int64_t from = (*order)[axis];
    const Dim& size = x->shape()[from];
    if (from == axis) {
      target.push_back(0);
    } else if (size.is_static() && size != 0) {
      target.push_back(size.value());
    }
    if (from > 0 && size == 1) {
      dropped.push_back(from);
      added.push_back(axis);
    }
  }
  if (target.size() == order->size()) return builder.reshape(x, target);
  return builder.unsqueeze(builder.squeeze(x, dropped), added);
}

}  // namespace

Rule stored_transposes_rule() { return {ops::Transpose, transpose_stored_form}; }

bool sink_transposes(Graph& graph, const std::vector<Rule>& simplifying) {
  std::vector<Rule> tidying = simplifying;
  tidying.push_back(stored_transposes_rule());
  int round = 0;
  for (; round < max_rounds; ++round) {
    const Area area = choose_areas(graph);
    if (area.empty()) break;
    const auto rebuild = [&](Builder& builder, Node& node) {
      const auto found = area.find(node.id());
      if (found == area.end()) return Values{};
      return reordered(builder, node, found->second.frame, found->second.order);
    };
    rewrite(graph, {{nullptr, rebuild}});
    rewrite(graph, tidying);
    merge_duplicates(graph);
  }
  return rewrite(graph, {{ops::Transpose, reshape_instead}}) || round > 0;
}

}  // namespace decant
