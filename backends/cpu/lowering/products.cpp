// Matrix products and attention.
#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/compute/attention.h"
#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/matmul.h"

namespace decant::cpu {
namespace {

struct WeightedProduct {
  Views operator()(Planner& planner, const Views& inputs) const {
    const View data = swap_last_axes(inputs[0], transposes_data);
    require(data.dims.back() == weights.depth, "the inner sizes {} and {} differ", data.dims.back(),
            weights.depth);
    Ints dims = data.dims;
    dims.back() = weights.columns;
    const View addend = inputs.size() > 1 ? inputs[1] : View();
    const View result = plan_with_tail(
        planner, dims, addend, activation,
        [&](const View& added, Unary last) { return emit(planner, data, added, last, dims); });
    if (parts.empty()) return {result};
    Views outputs;
    for (const Range part : parts) {
      outputs.push_back(result.sliced(result.rank() - 1, part.begin, part.size()));
    }
    return outputs;
  }

  View emit(Planner& planner, const View& data, const View& addend, Unary last,
            const Ints& dims) const {
    // Rows may come in any order, so the result keeps the data's.
    const Ints order = with_innermost(data.order(), {data.rank() - 1});
    View result = planner.allocate(dims, order);
    if (result.size() == 0) return result;
    const MatrixView left = planner.matrix(data, order);
    const MatrixView added = planner.matrix(addend, order);
    const ProductSize size{1, result.size() / weights.columns, weights.columns, weights.depth};
    planner.emit(
        {"matmul", size.flops(), weights.bytes(), weights.form()},
        [=, this, left_stride = left.stride, addend_stride = added.stride](
            const Machine& machine, const float* input, const float* summand, float* output) {
          project(machine,
                  {{{input, left_stride}},
                   weights,
                   {output, weights.columns},
                   {summand, addend_stride},
                   last},
                  size.rows);
        },
        left.view, added.view, result);
    planner.allow_overwrite(added.view, result);
    return result;
  }

  PackedWeights weights;
  bool transposes_data = false;
  Unary activation;
  std::vector<Range> parts;  // the columns of each output, where there are several
};

WeightMatrix scaled_weights(const Tail& tail) {
  WeightMatrix matrix = weight_matrix(*tail.nodes.front());
  matrix.scale = tail.scale;
  matrix.bias = tail.bias;
  return matrix;
}

// The products of the node's data, its own first, after which there is nothing to fuse but a bias:
// those that make queries, keys and values, for one.
std::vector<Tail> plain_products(const Lowering& lowering, const Node& node) {
  std::vector<Tail> tails;
  const auto consider = [&](const Node& candidate) {
    if (lowering.is_taken(candidate) || !has_constant_weights(candidate)) return;
    if (bytes_multiplied_by(candidate)) return;
    if (candidate.input(0) != node.input(0) || candidate[attr::transpose_a]) return;
    Tail tail = Tail(candidate, -1).take_affine(lowering);
    if (!tails.empty() && scaled_weights(tail).depth != scaled_weights(tails[0]).depth) return;
    const Value* biased = tail.result;
    if (tail.take_addend(lowering).take_activation(lowering).result == biased)
      tails.push_back(tail);
  };
  consider(node);
  for (const Use& use : node.input(0)->uses()) {
    if (!tails.empty() && use.node != &node) consider(*use.node);
  }
  return tails;
}

void fuse_side_by_side(Lowering& lowering, const Node& node, const std::vector<Tail>& tails) {
  Fusion fusion{.inputs = {node.input(0)}};
  WeightedProduct product;
  std::vector<WeightMatrix> matrices;
  for (const Tail& tail : tails) {
    fusion.nodes.insert(fusion.nodes.end(), tail.nodes.begin(), tail.nodes.end());
    fusion.outputs.push_back(tail.result);
    matrices.push_back(scaled_weights(tail));
    const int64_t start = product.parts.empty() ? 0 : product.parts.back().end;
    const int64_t first = round_up(start, lowering.kernels().panel_width);
    product.parts.push_back({first, first + matrices.back().columns});
  }
  product.weights = lowering.weights().pack(matrices, lowering.weight_options(node.input(0)));
  fusion.plan = std::move(product);
  lowering.add(std::move(fusion), true);
}

// Matrices along the last two axes, under the batch axes of a result.
class Stack {
 public:
  Stack() = default;
  Stack(const View& matrices, Ints batch) {
    batch.insert(batch.end(), matrices.dims.end() - 2, matrices.dims.end());
    view_ = matrices.broadcast(batch);
    if (view_.dims.back() == 1) view_.strides.back() = 1;
  }

  const View& view() const { return view_; }

  template <typename T>
  Strided<T> rows(T* data, int64_t index) const {
    if (!data) return {};
    const int64_t batch_rank = view_.rank() - 2;
    return {data + leading_offset(view_.dims, view_.strides, batch_rank, index),
            view_.strides[batch_rank]};
  }

  Matrix matrix(const float* data, int64_t index) const {
    const ConstRows found = rows(data, index);
    return {found.data, found.stride, view_.strides.back()};
  }

 private:
  View view_;
};

View with_consecutive_rows(Planner& planner, const View& view) {
  return view.dims.back() == 1 || view.strides.back() == 1 ? view : planner.dense(view);
}

View with_consecutive_rows_or_columns(Planner& planner, const View& view) {
  const bool by_columns = view.strides[view.rank() - 2] == 1 && view.dims[view.rank() - 2] > 1;
  return by_columns ? view : with_consecutive_rows(planner, view);
}

std::optional<Views> plan_matmul(Planner& planner, const Call& call) {
  View a = swap_last_axes(call.inputs[0], call.attrs()[attr::transpose_a]);
  View b = swap_last_axes(call.inputs[1], call.attrs()[attr::transpose_b]);
  const int64_t depth = a.dims.back();
  if (depth == 0) return std::nullopt;
  if (b.rank() == 1) b = planner.reshape(b, {depth, 1});
  if (b.rank() == 2 || a.rank() == 1) a = planner.reshape(a, {a.size() / depth, depth});

  const Ints batch =
      broadcast_dims({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  const ProductSize size{element_count(batch), a.dims[a.rank() - 2], b.dims.back(), depth};
  const Stack left(with_consecutive_rows(planner, a), batch);
  const Stack right(with_consecutive_rows_or_columns(planner, b), batch);
  const View result = planner.allocate(call.dims(), row_major(std::ssize(call.dims())));
  planner.emit(
      {"batched matmul", size.flops()},
      [=](const Machine& machine, const float* a_data, const float* b_data, float* output) {
        for_each_block(machine, size, [&](int64_t index, const Block& block) {
          const auto pack = [&](Range columns, Range rows, Rows panels) {
            pack_panels(machine.kernels, right.matrix(b_data, index), rows, columns, panels);
          };
          const Factor::Gather gather = pack;
          multiply_block(machine.kernels,
                         {.left = {left.rows(a_data, index)},
                          .right = {.gather = &gather},
                          .result = {output + index * size.rows * size.columns, size.columns},
                          .depth = size.depth},
                         block);
        });
      },
      left.view(), right.view(), result);
  return Views{result};
}

Stack mask_stack(Planner& planner, const View& mask, const Ints& batch, int64_t keys) {
  const View full_rows = mask.broadcast(broadcast_dims(mask.dims, {1, keys}));
  return {with_consecutive_rows(planner, full_rows), batch};
}

std::optional<Views> plan_attention(Planner& planner, const Call& call) {
  const Views& inputs = call.inputs;
  const Ints& dims = call.dims();
  const int64_t rank = std::ssize(dims);
  const Ints batch(dims.begin(), dims.end() - 2);
  const int64_t key_size = inputs[0].dims.back();
  const std::optional<double> scale =
      inputs.size() > 4 ? call.known.real(4) : 1 / std::sqrt(key_size);
  if (!scale || inputs[1].size() == 0) return std::nullopt;
  const Attention attention{.heads = element_count(batch),
                            .queries = dims[rank - 2],
                            .keys = inputs[1].dims[inputs[1].rank() - 2],
                            .key_size = key_size,
                            .value_size = dims.back(),
                            .scale = static_cast<float>(*scale),
                            .causal = call.attrs()[attr::causal]};

  const Stack query(with_consecutive_rows(planner, inputs[0]), batch);
  const Stack key(with_consecutive_rows_or_columns(planner, swap_last_axes(inputs[1])), batch);
  const Stack value(with_consecutive_rows_or_columns(planner, inputs[2]), batch);
  Stack mask;
  Stack keep;
  if (inputs.size() > 3 && !attention.causal) {
    (inputs[3].type == ElementType::boolean ? keep : mask) =
        mask_stack(planner, inputs[3], batch, attention.keys);
  }
  // The heads interleave as the queries' do, so that joining them afterwards moves nothing.
  const View result = planner.allocate(dims, with_innermost(query.view().order(), {rank - 1}));
  planner.emit(
      {"attention", attention.flops()},
      [=, output = Stack(result, batch)](const Machine& machine, const float* q, const float* k,
                                         const float* v, const float* added, const uint8_t* kept,
                                         float* out) {
        attend(machine, attention, [&](int64_t head) {
          return Head{query.rows(q, head),    key.matrix(k, head),   value.matrix(v, head),
                      mask.rows(added, head), keep.rows(kept, head), output.rows(out, head)};
        });
      },
      query.view(), key.view(), value.view(), mask.view(), keep.view(), result);
  return Views{result};
}

}  // namespace

bool fuse_weighted_product(Lowering& lowering, const Node& node) {
  if (!has_constant_weights(node)) return false;
  if (const std::vector<Tail> tails = plain_products(lowering, node); tails.size() > 1) {
    fuse_side_by_side(lowering, node, tails);
    return true;
  }
  const Tail tail =
      Tail(node, -1).take_affine(lowering).take_addend(lowering).take_activation(lowering);
  lowering.add(tail.fusion(
      {node.input(0)},
      WeightedProduct{
          lowering.weights().pack({scaled_weights(tail)}, lowering.weight_options(node.input(0))),
          node[attr::transpose_a], tail.activation}));
  return true;
}

Rule product_rule(const Node& node) {
  if (node.is(ops::MatMul) && is_f32(node.output())) return plan_matmul;
  if (node.is(ops::ScaledDotProductAttention) && is_f32(node.output())) return plan_attention;
  return {};
}

}  // namespace decant::cpu
