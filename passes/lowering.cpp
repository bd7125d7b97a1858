#include "decant/passes/lowering.h"

#include <cmath>

#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/passes/recipes.h"

namespace decant {
namespace {

Expr attention(const Node& node, const Exprs& in) {
  const Expr query = in[0];
  Expr scores = matmul_transposed(query, in[1]);
  scores = in.size() > 4 ? scores * as_scalar(in[4])
                         : scores * (1 / sqrt(cast(as_scalar(size_of(query, -1)), query.type())));
  Expr mask = in.size() > 3 ? in[3] : Expr();
  if (node[attr::causal]) mask = diagonal_numbers(size_of(scores, -2), size_of(scores, -1)) <= 0;
  if (mask && mask.type() == ElementType::boolean) {
    scores = where(mask, scores, -INFINITY);
  } else if (mask && mask->scalar() != 0) {
    scores = scores + cast(mask, scores.type());
  }
  return matmul(softmax(scores, -1), in[2]);
}

}  // namespace

Rule lowering(const OpDef& op, std::function<Outputs(const Node&, const Exprs& inputs)> build) {
  const auto apply = [build = std::move(build)](Builder& builder, Node& node) {
    Region region(builder);
    Exprs inputs;
    for (Value* input : node.inputs()) {
      inputs.emplace_back(region, input);
    }
    Values outputs;
    for (const Expr& output : build(node, inputs)) {
      outputs.push_back(output.value());
    }
    return outputs == Values{nullptr} ? Values{} : outputs;
  };
  return {&op, apply};
}

void rewrite_with_bodies(Graph& graph, const std::vector<Rule>& rules) {
  change_bodies(graph, [&](Graph& body) { rewrite_with_bodies(body, rules); });
  rewrite(graph, rules);
}

Rule widening_rule(bool (*format_has)(ElementType)) {
  return {&ops::Convert, [format_has](Builder& builder, Node& node) {
            const Constant* weights = node.input(0)->constant();
            if (!weights || format_has(weights->type())) return Values{};
            const std::optional<Constant> widened = computed_elementwise(node);
            return widened ? Values{builder.constant(*widened)} : Values{};
          }};
}

Rule attention_spelled_out() { return lowering(ops::ScaledDotProductAttention, attention); }

}  // namespace decant
