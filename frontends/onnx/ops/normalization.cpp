// Normalizations, Softmax, and the losses that are built on it.

#include "decant/ir/ops/normalization.h"
#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

double read_epsilon(NodeReader& node) { return node.real("epsilon", 1e-5F); }

/// The input in the precision that `stash_type` asks for, or in its own if that is higher.
Expr stashed_input(NodeReader& node) {
  const Expr x = node.input(0);
  const ElementType stash = node.element_type("stash_type", ElementType::f32);
  return bit_width(stash) > bit_width(x.type()) ? cast(x, stash) : x;
}

/// The axes from the node's `axis` to the last. Without a rank they can only count from the back.
Ints trailing_axes(NodeReader& node, Expr x) {
  const int64_t axis = node.integer("axis", -1);
  if (!x.shape().has_rank() && axis < 0 && axis >= -max_rank) return iota(axis, 0);
  return iota(normalize_axis(axis, x.rank()), x.rank());
}

Expr per_channel(Expr vector, Expr x) { return along_axis(cast(vector, x.type()), 1, x.rank()); }

Expr inverse_deviation(Expr variance, double epsilon) { return 1 / sqrt(variance + epsilon); }

Exprs batch_norm_training(NodeReader& node, double epsilon) {
  const Expr x = widened(node.input(0));
  Ints axes = iota(0, x.rank());
  std::erase(axes, 1);
  const Expr batch_mean = mean(x, axes);
  const Expr centered = x - per_channel(batch_mean, x);
  const Expr batch_variance = mean(centered * centered, axes);
  const Expr factor = cast(node.input(1), x.type()) * inverse_deviation(batch_variance, epsilon);
  const Expr y = centered * per_channel(factor, x) + per_channel(node.input(2), x);

  const double momentum = node.real("momentum", 0.9F);
  const auto updated = [&](Expr running, Expr current) {
    return running * momentum + cast(current, running.type()) * (1 - momentum);
  };
  return {cast(y, node.input(0).type()), updated(node.input(3), batch_mean),
          updated(node.input(4), batch_variance)};
}

Outputs batch_norm(NodeReader& node) {
  const double epsilon = read_epsilon(node);
  if (node.flag("training_mode")) return batch_norm_training(node, epsilon);
  node.ignore("momentum");

  const Expr given = node.input(0);
  const Expr x = node.input(3).type() == given.type() ? given : widened(given);
  const auto parameter = [&](size_t index) { return cast(node.input(index), x.type()); };
  const Exprs p{parameter(1), parameter(2), parameter(3), parameter(4)};
  const bool is_per_channel = node.flag("spatial", true) && x.shape().has_rank() && x.rank() > 1;
  if (!is_per_channel && (x.shape().has_rank() || !node.flag("spatial", true))) {
    return cast((x - p[2]) * (p[0] * inverse_deviation(p[3], epsilon)) + p[1], given.type());
  }
  return cast(
      build(ops::BatchNormInference, {x, p[0], p[1], p[2], p[3]}, {{attr::epsilon, epsilon}}),
      given.type());
}

Expr instance_norm(NodeReader& node) {
  const Expr x = node.input(0);
  require(x.rank() > 2, "its input must have spatial axes, found {}", x->type());
  return standardize(x, iota(2, x.rank()), read_epsilon(node)) * per_channel(node.input(1), x) +
         per_channel(node.input(2), x);
}

Expr group_norm(NodeReader& node) {
  const Expr x = node.input(0);
  const int64_t groups = node.count("num_groups");
  const Expr y =
      cast(standardize_groups(stashed_input(node), groups, read_epsilon(node)), x.type());
  // Before opset 21 there was a scale and a bias per group rather than per channel.
  const auto parameter = [&](size_t index) {
    if (node.opset() >= 21) return per_channel(node.input(index), x);
    const Expr channels = size_of(x, 1);
    return per_channel(gather(node.input(index), arange(channels) * groups / channels, 0), x);
  };
  return y * parameter(1) + parameter(2);
}

Exprs layer_norm(NodeReader& node) {
  const Expr x = stashed_input(node);
  const Ints axes = trailing_axes(node, x);
  const double epsilon = read_epsilon(node);
  const Expr normalized = cast(standardize(x, axes, epsilon), node.input(0).type());
  const Expr y = plus_optional(normalized * node.input(1), node.optional_input(2));
  if (node.output_count() == 1) return {y};

  const ElementType stash = node.element_type("stash_type", ElementType::f32);
  const Expr center = mean(x, axes, Axes::keep);
  const Expr variance = mean(binary(ops::SquaredDifference, x, center), axes, Axes::keep);
  return {y, cast(center, stash), cast(inverse_deviation(variance, epsilon), stash)};
}

Expr rms_norm(NodeReader& node) {
  const Expr x = stashed_input(node);
  const Expr scale = node.input(1);
  const Expr normalized = divide_by_root_mean_square(x, trailing_axes(node, x), read_epsilon(node));
  return cast(normalized, scale.type()) * scale;
}

Expr mean_variance_norm(NodeReader& node) {
  return build(ops::MVN, {node.input(0), node.get<Ints>("axes", {0, 2, 3})},
               {{attr::normalize_variance, true},
                {attr::epsilon, 1e-9},
                {attr::eps_mode, EpsMode::outside_sqrt}});
}

Expr lp_norm(NodeReader& node) {
  const Expr x = node.input(0);
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "'p' must be 1 or 2, found {}", p);
  const Ints axis{node.integer("axis", -1)};
  const Expr norm = reduce(p == 1 ? ops::ReduceL1 : ops::ReduceL2, x, axis, Axes::keep);
  return x / where(equal(norm, 0), 1, norm);
}

Expr local_response_norm(NodeReader& node) {
  const Expr x = widened(node.input(0));
  const Expr means = mean_over_channels(x * x, node.count("size"));
  const Expr base = means * node.real("alpha", 1e-4F) + node.real("bias", 1);
  return cast(x / binary(ops::Power, base, node.real("beta", 0.75)), node.input(0).type());
}

ImportFunction along_one_axis(const OpDef& op) {
  return [&op](NodeReader& node) {
    return build(op, {node.input(0)}, {{attr::axis, node.integer("axis", -1)}});
  };
}

/// Before opset 13, all axes from `axis` on are normalized together.
ImportFunction along_flattened_axes(const OpDef& op) {
  return [&op](NodeReader& node) {
    const Expr x = node.input(0);
    const int64_t axis = node.integer("axis", 1);
    if (axis == -1 || (x.shape().has_rank() && normalize_axis(axis, x.rank()) == x.rank() - 1)) {
      return build(op, {x}, {{attr::axis, axis}});
    }
    return reshape(build(op, {flatten(x, axis)}, {{attr::axis, 1}}), {shape_of(x)});
  };
}

Expr negative_log_likelihood(NodeReader& node, Expr log_probabilities) {
  const ElementType type = log_probabilities.type();
  Expr labels = cast(node.input(1), ElementType::i64);
  Expr counted = filled(node.region(), 1, ElementType::boolean, {shape_of(labels)});
  if (const int64_t* ignored = node.find<int64_t>("ignore_index")) {
    counted = ~equal(labels, *ignored);
    labels = where(counted, labels, 0);
  }
  Expr weights = cast(counted, type);
  if (const Expr by_class = node.optional_input(2)) weights = weights * gather(by_class, labels, 0);

  const Expr picked =
      build(ops::GatherElements, {log_probabilities, unsqueeze(labels, {1})}, {{attr::axis, 1}});
  const Expr losses = where(counted, -squeeze(picked, {1}) * weights, 0);
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const auto total = [](Expr x) { return reduce(ops::ReduceSum, x, all_axes(x), Axes::drop); };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

Exprs softmax_cross_entropy(NodeReader& node) {
  const Expr log_probabilities = build(ops::LogSoftmax, {node.input(0)}, {{attr::axis, 1}});
  return {negative_log_likelihood(node, log_probabilities), log_probabilities};
}

}  // namespace

Importers normalization_importers() {
  return {
      {"BatchNormalization", 7, batch_norm},
      {"GroupNormalization", 18, group_norm},
      {"InstanceNormalization", 6, instance_norm},
      // ONNX Runtime's optimizer puts these two into the standard domain at any opset.
      {"LayerNormalization", 1, layer_norm},
      {"SimplifiedLayerNormalization", 1, rms_norm},
      {"LogSoftmax", 1, along_flattened_axes(ops::LogSoftmax)},
      {"LogSoftmax", 13, along_one_axis(ops::LogSoftmax)},
      {"LpNormalization", 1, lp_norm},
      {"LRN", 1, local_response_norm},
      {"MeanVarianceNormalization", 9, mean_variance_norm},
      {"NegativeLogLikelihoodLoss", 12,
       [](NodeReader& node) { return negative_log_likelihood(node, node.input(0)); }},
      {"RMSNormalization", 23, rms_norm},
      {"Softmax", 1, along_flattened_axes(ops::Softmax)},
      {"Softmax", 13, along_one_axis(ops::Softmax)},
      {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
  };
}

}  // namespace decant::onnx
