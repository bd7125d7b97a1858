// The graph is inferred once with its old shapes, and then again with a symbol for each changed
// size. Comparing the two at a Reshape shows which entry of its target held an old size.
//
// A batch of 1 fits anywhere among a target's entries, so a rewrite could mix samples unnoticed.
// The batch is therefore followed to the outputs, and every node on the way must keep it apart.

#include "decant/passes/reshape.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decant/ir/algebra.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/sampling.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/ops/window.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

bool divides(const Dim& part, const Dim& whole) {
  return part != 0 && floor_div(whole, part) * part == whole;
}

/// How many runs of one axis a tensor holds.
Dim count_before(const Shape& shape, int64_t axis) {
  return product(std::span(shape.dims()).first(axis));
}

[[noreturn]] void block(const Node& node, std::string_view reason) {
  fail("{} ties the model to its old input shapes: {}; export the model with dynamic axes", node,
       reason);
}

/// Where a tensor has the batch: on `axis`, which runs through all samples `rounds` times.
struct BatchPlace {
  int64_t axis;
  Dim rounds = 1;
};

/// A changed size among those of a Reshape's data, as it was in the old shapes.
struct Factor {
  Dim count_before;
  int64_t old_size;
  Expr new_size;
};

/// The axis of the old result that holds the factor whole.
std::optional<int64_t> find_host(const Factor& factor, const Shape& result, const Dims& target) {
  std::optional<int64_t> first;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    if (!divides(count_before(result, axis), factor.count_before) ||
        !divides(factor.count_before * factor.old_size, count_before(result, axis + 1))) {
      continue;
    }
    if (target[axis] == -1 || target[axis] == factor.old_size) return axis;
    first = first.value_or(axis);
  }
  return first;
}

bool keeps_samples_apart(const Node& node, size_t input, int64_t axis) {
  if (node.op().traits.reshapes || node.is(ops::Transpose) || node.is(ops::Broadcast) ||
      node.is(ops::MatMul)) {
    return true;
  }
  if (const std::optional<Frame> frame = frame_of(node)) {
    return input >= frame->inputs.size() ||
           !contains(axes_worked_along(node, *frame), frame->inputs[input][axis]);
  }
  if (node.is(ops::ScaledDotProductAttention)) return axis < node.input(input)->rank() - 2;
  // Indices that pick from a table.
  if (node.is(ops::Gather) && input == 1) return true;
  return axis == 0 && (node.attrs().has(attr::strides) || node.attrs().has(attr::direction) ||
                       node.is(ops::BatchNormInference) || node.is(ops::GridSample));
}

class Reshaper {
 public:
  Reshaper(Graph& graph, BatchProof proof) : graph_(graph), proof_(proof) {}

  void run(const std::vector<ShapeChange>& changes) {
    std::vector<Shape> shapes(changes.size());
    std::ranges::transform(changes, shapes.begin(), &ShapeChange::own);
    set_input_shapes(graph_, shapes);
    for (const Node& node : graph_.nodes()) {
      for (const Value* output : node.outputs()) {
        old_shapes_.emplace(output, output->shape());
      }
    }
    for (size_t i = 0; i < changes.size(); ++i) {
      open_input(graph_.parameters()[i], changes[i]);
    }
    for (Node& node : graph_.nodes()) {
      if (!node.inputs().empty()) visit(node);
    }
  }

 private:
  void open_input(Node* parameter, const ShapeChange& change) {
    if (!change.changes_fixed_axes()) return;
    Dims dims = change.own.dims();
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (!change.changes_fixed_axis(axis)) continue;
      const bool is_batch = axis == change.batch_axis && dims[axis] != 0 &&
                            (!batched_input_ || dims[axis] == old_batch_);
      if (is_batch) {
        old_batch_ = dims[axis].value();
        batched_input_ = parameter->output();
        places_[batched_input_] = {axis};
        if (proof_ == BatchProof::everywhere) to_prove_.insert(batched_input_);
      }
      dims[axis] = is_batch ? batch_ : Dim::unknown({1, Bounds::unbounded});
    }
    graph_.set_attrs(parameter, parameter_attributes(parameter->output()->type().with_shape(dims)));
  }

  void visit(Node& node) {
    Region region{Builder(graph_, &node)};
    region.builder().name = node.name;
    const bool is_rewritten = (node.is(ops::Reshape) && rewrite_target(region, node)) ||
                              (node.is(ops::Concat) && stretch_constants(region, node));
    if (has_body(node.attrs())) require_open_bodies(node);
    graph_.infer_types(&node);
    if (node.is(ops::ShapeOf) || node.is(ops::Result)) return;

    const auto must_prove = [&](const Value* value) { return to_prove_.contains(value); };
    const bool needs_proof = is_rewritten || std::ranges::any_of(node.inputs(), must_prove);
    if (needs_proof) to_prove_.insert(node.outputs().begin(), node.outputs().end());
    if (!follow_batch(node) && needs_proof) block(node, "it would mix the samples of a batch");
  }

  const BatchPlace* place_of(const Value* value) const {
    const auto found = places_.find(value);
    return found == places_.end() ? nullptr : &found->second;
  }

  Expr batch_size(Region& region, Value* near) const {
    const BatchPlace* place = place_of(near);
    Value* source = place && near->shape()[place->axis] == batch_ ? near : batched_input_;
    return size_of({region, source}, place_of(source)->axis);
  }

  std::vector<Factor> changed_factors(Region& region, const Node& reshape, const Dims& target) {
    Value* x = reshape.input(0);
    const Shape& old = old_shapes_.at(x);
    const BatchPlace* place = place_of(x);
    std::vector<Factor> factors;
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      const Dim& size = x->shape()[axis];
      const bool is_copied =
          reshape[attr::special_zero] && axis < std::ssize(target) && target[axis] == 0;
      if (size.is_static() || is_copied || std::ranges::count(target, size) > 0) continue;
      const bool is_batch = place && place->axis == axis &&
                            (!old[axis].is_static() || size * old_batch_ == old[axis] * batch_);
      if (is_batch) {
        const auto has_batch = [&](const Dim& entry) {
          return entry != 0 && divides(batch_, entry);
        };
        if (std::ranges::any_of(target, has_batch)) continue;
        factors.push_back(
            {count_before(old, axis) * place->rounds, old_batch_, batch_size(region, x)});
      } else if (old[axis].is_static()) {
        // A size of 1 leaves no trace in the target, so it gets no host.
        const int64_t old_size = old[axis] == 1 ? 0 : old[axis].value();
        factors.push_back({count_before(old, axis), old_size, size_of({region, x}, axis)});
      }
    }
    return factors;
  }

  bool rewrite_target(Region& region, Node& node) {
    const std::optional<Dims> target = node.input(1)->type().values;
    const Shape& old_result = old_shapes_.at(node.output());
    const auto is_ranked = [&](const Value* x) {
      return x->shape().has_rank() && old_shapes_.at(x).has_rank();
    };
    if (!target || !is_ranked(node.input(0)) || !is_ranked(node.output())) return false;
    const bool has_free_entry = std::ranges::any_of(
        *target, [](const Dim& entry) { return entry == -1 || !entry.is_static(); });

    Dims fixed = *target;
    Exprs varying(target->size());
    for (const Factor& factor : changed_factors(region, node, *target)) {
      const std::optional<int64_t> host = find_host(factor, old_result, *target);
      if (!host || !fixed[*host].is_static() || fixed[*host].value() <= 0) {
        if (has_free_entry) continue;
        block(node, concat("it cannot be told how its target {} should change", Shape(*target)));
      }
      fixed[*host] = floor_div(fixed[*host], factor.old_size);
      varying[*host] = varying[*host] ? varying[*host] * factor.new_size : factor.new_size;
    }
    if (std::ranges::none_of(varying, &Expr::operator bool)) return false;

    Operands entries;
    for (int64_t i = 0; i < std::ssize(fixed); ++i) {
      entries.emplace_back(varying[i] ? varying[i] * fixed[i].value()
                                      : gather({region, node.input(1)}, Ints{i}, 0));
    }
    graph_.set_input(&node, 1, vector_of(region, entries).value());
    return true;
  }

  bool stretch_constants(Region& region, Node& node) {
    const auto samples = std::ranges::find_if(node.inputs(), [&](auto* x) { return place_of(x); });
    if (samples == node.inputs().end() || old_batch_ != 1) return false;
    Value* model = *samples;
    const BatchPlace place = *place_of(model);
    if (place.axis == normalize_axis(node[attr::axis], model->rank())) return false;
    bool stretched = false;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Expr part(region, node.input(i));
      if (!part.shape().has_rank() || part.shape()[place.axis] != 1) continue;
      const Expr repeated = expand(part, {Ints(place.axis, 1), size_of({region, model}, place.axis),
                                          Ints(part.rank() - place.axis - 1, 1)});
      graph_.set_input(&node, i, repeated.value());
      stretched = true;
    }
    return stretched;
  }

  /// A body is not inferred again, so it must have been built for any size that changes.
  void require_open_bodies(const Node& node) const {
    size_t input = 1;
    for (const Attribute& attribute : node.attrs()) {
      const Body* body = std::get_if<Body>(&attribute.value);
      for (size_t i = 0; body && i < (*body)->parameters().size(); ++i) {
        const Shape& declared = (*body)->parameters()[i]->output()->shape();
        const Shape& given = node.input(input++)->shape();
        if (!declared.has_rank() || !given.has_rank() || declared.rank() != given.rank()) continue;
        for (int64_t axis = 0; axis < given.rank(); ++axis) {
          if (!declared[axis].is_static() || given[axis].is_static()) continue;
          block(node, concat("its body takes only the shape {}", declared));
        }
      }
    }
  }

  std::optional<int64_t> batch_axis_of(const Value* value) const {
    Ints axes;
    for (int64_t axis = 0; value->shape().has_rank() && axis < value->rank(); ++axis) {
      const Dim& size = value->shape()[axis];
      if (!size.is_static() && divides(batch_, size)) axes.push_back(axis);
    }
    return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
  }

  /// Where an output has the batch, if each of its samples comes from the same one of the inputs.
  std::optional<BatchPlace> place_in(const Value* output) const {
    const Node& node = *output->producer();
    const std::optional<int64_t> axis = batch_axis_of(output);
    if (!axis) return std::nullopt;
    std::optional<Dim> rounds;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const BatchPlace* place = place_of(node.input(i));
      if (!place) continue;
      const Shape& shape = node.input(i)->shape();
      if (node.op().traits.reshapes) {
        const Dim runs = count_before(shape, place->axis) * place->rounds;
        const Dim outside = count_before(output->shape(), *axis);
        if (!divides(outside, runs)) return std::nullopt;
        return BatchPlace{*axis, floor_div(runs, outside)};
      }
      if (shape[place->axis] != output->shape()[*axis] || (rounds && *rounds != place->rounds) ||
          !keeps_samples_apart(node, i, place->axis)) {
        return std::nullopt;
      }
      rounds = place->rounds;
    }
    if (!rounds && output->shape()[*axis] != batch_) return std::nullopt;
    return BatchPlace{*axis, rounds.value_or(1)};
  }

  /// Tells whether the node passes on any batch that it is given.
  bool follow_batch(const Node& node) {
    bool is_kept = true;
    for (const Value* output : node.outputs()) {
      const std::optional<BatchPlace> place = place_in(output);
      if (place) places_[output] = *place;
      is_kept &= place || output->uses().empty();
    }
    return is_kept || std::ranges::none_of(node.inputs(), [&](auto* x) { return place_of(x); });
  }

  Graph& graph_;
  BatchProof proof_;
  std::unordered_map<const Value*, Shape> old_shapes_;

  Dim batch_ = Dim::symbol("batch", {1, Bounds::unbounded});
  int64_t old_batch_ = 0;
  Value* batched_input_ = nullptr;
  std::unordered_map<const Value*, BatchPlace> places_;
  std::unordered_set<const Value*> to_prove_;
};

/// A dynamic size agrees with any constant, so one that is not the old size is tried out.
Shape trial_shape(const ShapeChange& change) {
  const int64_t axis = change.batch_axis;
  if (!change.changes_fixed_axes() || !change.changes_fixed_axis(axis)) return change.wanted;
  Dims dims = change.wanted.dims();
  if (!dims[axis].is_static()) dims[axis] = change.own[axis] + 1;
  return dims;
}

}  // namespace

bool ShapeChange::changes_fixed_axis(int64_t axis) const {
  return own.has_rank() && wanted.has_rank() && own[axis].is_static() && own[axis] != wanted[axis];
}

bool ShapeChange::changes_fixed_axes() const {
  return own.has_rank() && std::ranges::any_of(iota(0, own.rank()), [&](int64_t axis) {
           return changes_fixed_axis(axis);
         });
}

void set_input_shapes(Graph& graph, const std::vector<Shape>& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    Node* parameter = graph.parameters()[i];
    const ValueType type = parameter->output()->type().with_shape(shapes[i]);
    graph.set_attrs(parameter, parameter_attributes(type));
  }
  graph.infer_types();
}

void reshape_inputs(Graph& graph, const std::vector<ShapeChange>& changes, BatchProof proof) {
  std::vector<Shape> shapes(changes.size());
  if (std::ranges::any_of(changes, &ShapeChange::changes_fixed_axes)) {
    Reshaper(graph, proof).run(changes);
    std::ranges::transform(changes, shapes.begin(), trial_shape);
    with_context([&] { set_input_shapes(graph, shapes); }, "the model cannot take the new shapes");
  }
  std::ranges::transform(changes, shapes.begin(), &ShapeChange::wanted);
  set_input_shapes(graph, shapes);
}

}  // namespace decant
