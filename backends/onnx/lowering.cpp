#include "decant/backends/onnx/lowering.h"

#include <algorithm>

#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/quantization.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/lowering.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Expr divide(const Node& node, const Exprs& in) {
  if (!node[attr::rounds_down] || is_float(in[0].type())) return {};
  return (in[0] - in[0] % in[1]) / in[1];
}

Expr integer_remainder(const Node&, const Exprs& in) {
  return is_float(in[0].type()) ? Expr() : in[0] - in[0] / in[1] * in[1];
}

Expr floored_remainder(const Node&, const Exprs& in) {
  if (!is_float(in[0].type())) return {};
  const Expr rest = binary(ops::Mod, in[0], in[1]);
  return where(((rest < 0) & (in[1] > 0)) | ((rest > 0) & (in[1] < 0)), rest + in[1], rest);
}

Expr round_away_from_zero(const Node& node, const Exprs& in) {
  if (node[attr::round_mode] == RoundMode::half_to_even) return {};
  const Expr whole = floor(abs(in[0]));
  return build(ops::Sign, {in[0]}) * (whole + cast(abs(in[0]) - whole >= 0.5, whole.type()));
}

Expr keep_integers(const Node&, const Exprs& in) { return is_float(in[0].type()) ? Expr() : in[0]; }

Expr compute_on_reals(const Node& node, const Exprs& in) {
  if (is_float(in[0].type())) return {};
  return cast(build(node.op(), {cast(in[0], f64)}, node.attrs()), in[0].type());
}

/// ONNX's slope cannot stretch the data.
Expr stretching_prelu(const Node& node, const Exprs& in) {
  if (node.output()->shape() == in[0].shape()) return {};
  return where(in[0] < 0, in[0] * in[1], in[0]);
}

/// ONNX Runtime has no Where for booleans.
Expr select_truths(const Node&, const Exprs& in) {
  return in[1].type() == boolean ? (in[0] & in[1]) | (~in[0] & in[2]) : Expr();
}

Expr fake_quantize(const Node& node, const Exprs& in) {
  const auto steps = static_cast<double>(node[attr::levels] - 1);
  const Expr step = build(ops::Round, {(in[0] - in[1]) / (in[2] - in[1]) * steps});
  const Expr inside = step * ((in[4] - in[3]) / steps) + in[3];
  return where(in[0] <= minimum(in[1], in[2]), in[3],
               where(in[0] > maximum(in[1], in[2]), in[4], inside));
}

/// LayerNormalization serves the last axes, if their sizes are fixed.
Expr normalize_other_axes(const Node& node, const Exprs& in) {
  const std::optional<Ints> axes = sorted_axes(&node);
  const bool is_inside = node[attr::eps_mode] == EpsMode::inside_sqrt;
  if (axes && !axes->empty() && node[attr::normalize_variance] && is_inside &&
      *axes == iota(axes->front(), in[0].rank()) &&
      product(std::span(in[0].shape().dims()).subspan(axes->front())).is_static()) {
    return {};
  }
  const Expr centered = in[0] - reduce(ops::ReduceMean, in[0], in[1], Axes::keep);
  if (!node[attr::normalize_variance]) return centered;
  const Expr variance = reduce(ops::ReduceMean, centered * centered, in[1], Axes::keep);
  const double epsilon = node[attr::epsilon];
  return centered / (is_inside ? sqrt(variance + epsilon) : sqrt(variance) + epsilon);
}

Expr reduce_truths(const Node& node, const Exprs& in) {
  const Expr numbers = cast(node.is(ops::ReduceLogicalOr) ? in[0] : ~in[0], i64);
  const Expr count = build(ops::ReduceSum, {numbers, in[1]}, node.attrs());
  return node.is(ops::ReduceLogicalOr) ? count > 0 : equal(count, 0);
}

Expr one_hot(const Node& node, const Exprs& in) {
  const int64_t rank = node.output()->rank();
  const int64_t axis = normalize_axis(node[attr::axis], rank);
  const Expr classes = along_axis(arange(in[1]), axis, rank);
  return where(equal(unsqueeze(cast(in[0], i64), {axis}), classes), in[2], in[3]);
}

Expr gather_by_batch(const Node& node, const Exprs& in) {
  int64_t batch = node[attr::batch_dims];
  if (batch == 0 || !in[2]->scalar()) return {};
  if (batch < 0) batch += in[1].rank();
  const int64_t axis = normalize_axis(in[2]->ints()->front(), in[0].rank());
  Expr y = build(ops::GatherND, {move_axis(in[0], axis, batch), unsqueeze(in[1], {-1})},
                 {{attr::batch_dims, batch}});
  for (int64_t passed = 0; passed < axis - batch; ++passed) {
    y = move_axis(y, in[1].rank() + passed, batch + passed);
  }
  return y;
}

Expr pad_symmetrically(const Node& node, const Exprs& in) {
  if (node[attr::pad_mode] != PadMode::symmetric) return {};
  Expr x = in[0];
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr before = cast(gather(in[1], Ints{axis}, 0), i64);
    const Expr after = cast(gather(in[2], Ints{axis}, 0), i64);
    if (before->scalar() == 0 && after->scalar() == 0) continue;
    const Expr size = size_of(x, axis);
    const Expr phase = (arange(size + before + after) - before) % (size * 2);
    x = gather(x, minimum(phase, size * 2 - 1 - phase), axis);
  }
  return x;
}

/// ONNX has no length that stands for the rest.
Exprs spell_out_lengths(const Node& node, const Exprs& in) {
  const std::optional<Dims>& given = in[2]->type().values;
  const auto is_size = [](const Dim& length) { return length.bounds().min >= 0; };
  if (!in[1]->scalar() || (given && std::ranges::all_of(*given, is_size))) return {};
  if (made_by(in[2].value(), ops::Maximum)) return {};
  const Expr lengths = cast(in[2], i64);
  const Expr rest = size_of(in[0], in[1]->ints()->front()) - sum(lengths, {0}) - 1;
  return build_all(node.op(), {in[0], in[1], maximum(where(lengths < 0, rest, lengths), 0)});
}

Exprs stack_scans(const Node& node, const Exprs& in) {
  if (node[attr::stacks]) return {};
  Attributes attrs = node.attrs();
  Exprs outputs =
      build_all(ops::Loop, Operands(in.begin(), in.end()), attrs.set({attr::stacks, true}));
  for (Expr& scan : std::span(outputs).subspan(node[attr::carried])) {
    Operands sizes{size_of(scan, 0) * size_of(scan, 1)};
    for (int64_t axis = 2; axis < scan.rank(); ++axis) {
      sizes.emplace_back(size_of(scan, axis));
    }
    scan = reshape(scan, sizes);
  }
  return outputs;
}

Exprs reorder_gates(const Node& node, const Exprs& in) {
  const int64_t size = node[attr::hidden_size];
  Ints rows;
  for (const int64_t gate : {1, 3, 0, 2}) {
    std::ranges::copy(iota(gate * size, (gate + 1) * size), std::back_inserter(rows));
  }
  return build_all(lstm_in_onnx_order(),
                   {in[0], in[1], in[2], in[3], gather(in[4], rows, 1), gather(in[5], rows, 1),
                    gather(in[6], rows, 1)},
                   node.attrs());
}

std::vector<Rule> lowering_rules() {
  using In = const Exprs&;
  std::vector<Rule> rules{
      constant_folding({}),
      widening_rule(has_element_type),
      attention_spelled_out(),
      lowering(ops::Divide, divide),
      lowering(ops::Mod, integer_remainder),
      lowering(ops::FloorMod, floored_remainder),
      lowering(ops::PRelu, stretching_prelu),
      lowering(ops::Select, select_truths),
      lowering(ops::FakeQuantize, fake_quantize),
      lowering(ops::MVN, normalize_other_axes),
      lowering(ops::ReduceLogicalAnd, reduce_truths),
      lowering(ops::ReduceLogicalOr, reduce_truths),
      lowering(ops::OneHot, one_hot),
      lowering(ops::Gather, gather_by_batch),
      lowering(ops::Pad, pad_symmetrically),
      lowering(ops::VariadicSplit, spell_out_lengths),
      lowering(ops::Loop, stack_scans),
      lowering(ops::LSTMSequence, reorder_gates),
      lowering(ops::NotEqual, [](const Node&, In in) { return ~equal(in[0], in[1]); }),
      lowering(ops::Swish, [](const Node&, In in) { return in[0] * build(ops::Sigmoid, {in[0]}); }),
      lowering(ops::IsFinite,
               [](const Node&, In in) {
                 return ~(build(ops::IsNaN, {in[0]}) | build(ops::IsInf, {in[0]}));
               }),
      lowering(ops::SquaredDifference,
               [](const Node&, In in) {
                 const Expr difference = in[0] - in[1];
                 return difference * difference;
               }),
  };
  for (const OpDef* op : {&ops::Floor, &ops::Ceiling, &ops::Round}) {
    rules.push_back(lowering(*op, keep_integers));
  }
  rules.push_back(lowering(ops::Round, round_away_from_zero));
  for (const OpDef* op : {&ops::Exp, &ops::Log, &ops::Sqrt, &ops::Tanh, &ops::Sigmoid}) {
    rules.push_back(lowering(*op, compute_on_reals));
  }
  return rules;
}

}  // namespace

const OpDef& lstm_in_onnx_order() {
  static const OpDef op = [] {
    OpDef copy = ops::LSTMSequence;
    copy.traits.impure = true;  // Its `evaluate` takes the gates in our order, so it is not folded.
    return copy;
  }();
  return op;
}

void lower(Graph& graph) { rewrite_with_bodies(graph, lowering_rules()); }

}  // namespace decant::onnx
