#include "decant/ir/ops/matmul.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/strided.h"

namespace decant::ops {
namespace {

/// An operand of MatMul as a batch of matrices, after its transposition. A vector is one row on
/// the left and one column on the right.
template <class Size>
struct Matrices {
  Matrices(const std::vector<Size>& dims, bool is_left, bool transpose) {
    require(!dims.empty(), "an operand is a scalar");
    if (dims.size() == 1) {
      (is_left ? columns : rows) = dims[0];
      return;
    }
    batch.assign(dims.begin(), dims.end() - 2);
    rows = dims[dims.size() - (transpose ? 1 : 2)];
    columns = dims[dims.size() - (transpose ? 2 : 1)];
  }

  std::vector<Size> batch;
  Size rows = 1;
  Size columns = 1;
};

ValueTypes infer_matmul(const Inference& in) {
  const ElementType element = in.common_element();
  if (!in.ranked()) return {{element, Shape::unranked()}};
  const Matrices a(in.shape(0).dims(), true, in.attrs[attr::transpose_a]);
  const Matrices b(in.shape(1).dims(), false, in.attrs[attr::transpose_b]);
  require(may_equal(a.columns, b.rows), "the inner sizes {} and {} differ", a.columns, b.rows);
  Dims dims = broadcast(Shape(a.batch), Shape(b.batch)).dims();
  if (in.shape(0).rank() > 1) dims.push_back(a.rows);
  if (in.shape(1).rank() > 1) dims.push_back(b.columns);
  return {{element, dims}};
}

void multiply_integers(const uint64_t* a, const uint64_t* b, uint64_t* c, int64_t m, int64_t k,
                       int64_t n) {
  std::fill_n(c, m * n, 0);
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t inner = 0; inner < k; ++inner) {
      for (int64_t column = 0; column < n; ++column) {
        c[row * n + column] += a[row * k + inner] * b[inner * n + column];
      }
    }
  }
}

Tensor swap_last_axes(const Tensor& tensor, bool swap) {
  if (!swap || tensor.rank() < 2) return tensor;
  Ints order = iota(0, tensor.rank());
  std::iter_swap(order.end() - 2, order.end() - 1);
  return transposed(tensor, order);
}

template <class T, class Multiply>
void multiply_batches(const Evaluation& run, Multiply multiply) {
  const ElementType wide = element_type_of<T>();
  const Tensor left = convert(swap_last_axes(run.inputs[0], run.attrs[attr::transpose_a]), wide);
  const Tensor right = convert(swap_last_axes(run.inputs[1], run.attrs[attr::transpose_b]), wide);
  const Matrices a(left.dims(), true, false);
  const Matrices b(right.dims(), false, false);
  const Ints batch = broadcast(Shape(a.batch), Shape(b.batch)).to_ints();
  const Ints a_strides = broadcast_strides(a.batch, std::ssize(batch));
  const Ints b_strides = broadcast_strides(b.batch, std::ssize(batch));

  const Tensor result(wide, run.outputs[0].dims());
  T* product = result.data<T>();
  Ints index(batch.size());
  do {
    multiply(left.data<T>() + offset_of(index, a_strides) * a.rows * a.columns,
             right.data<T>() + offset_of(index, b_strides) * b.rows * b.columns, product, a.rows,
             a.columns, b.columns);
    product += a.rows * b.columns;
  } while (advance(index, batch));
  run.store(result);
}

void evaluate_matmul(const Evaluation& run) {
  if (is_float(run.inputs[0].type())) return multiply_batches<double>(run, multiply_matrices);
  multiply_batches<uint64_t>(run, multiply_integers);
}

bool uses_mask(const Attributes& attrs, size_t inputs) {
  return inputs > 3 && !attrs[attr::causal];
}

ValueTypes infer_attention(const Inference& in) {
  const ElementType element = in.common_float(0, 3);
  if (!in.ranked()) return {{element, Shape::unranked()}};
  const Shape& query = in.shape(0);
  const Shape& key = in.shape(1);
  const Shape& value = in.shape(2);
  require(may_equal(query[-1], key[-1]), "queries and keys differ in width");
  require(may_equal(key[-2], value[-2]), "keys and values differ in number");

  const auto batch_of = [](const Shape& shape) -> Shape {
    return Dims(shape.dims().begin(), shape.dims().end() - std::min<int64_t>(shape.rank(), 2));
  };
  Shape batch = broadcast(batch_of(query), broadcast(batch_of(key), batch_of(value)));
  if (uses_mask(in.attrs, in.count())) {
    require(in[3].element == element || in[3].element == ElementType::boolean,
            "the mask must be boolean or {}", element);
    const Shape scores = broadcast(Shape{query[-2], key[-2]}, in.shape(3));
    require(may_equal(scores[-2], query[-2]) && may_equal(scores[-1], key[-2]),
            "the mask is larger than the scores");
    batch = broadcast(batch, batch_of(in.shape(3)));
  }
  Dims dims = batch.dims();
  dims.insert(dims.end(), {query[-2], value[-1]});
  return {{element, dims}};
}

Tensor causal_mask(int64_t queries, int64_t keys) {
  return compute(GreaterEqual,
                 {Tensor::of({queries, 1}, iota(0, queries)), Tensor::of({keys}, iota(0, keys))});
}

void evaluate_attention(const Evaluation& run) {
  const auto real = [](double number) { return Tensor::of({}, Reals{number}); };
  const Tensor& query = run.inputs[0];
  const double scale =
      run.inputs.size() > 4 ? to_real(run.inputs[4]) : 1 / std::sqrt(query.dim(-1));
  Tensor scores = compute(MatMul, {run.reals(0), run.reals(1)}, {{attr::transpose_b, true}});
  scores = compute(Multiply, {scores, real(scale)});
  if (run.attrs[attr::causal] || run.inputs.size() > 3) {
    const Tensor mask =
        run.attrs[attr::causal] ? causal_mask(scores.dim(-2), scores.dim(-1)) : run.inputs[3];
    const Tensor hidden = real(-std::numeric_limits<double>::infinity());
    // The sum is rounded as the model's own Add would round it: a mask of the lowest float then
    // swallows the score, and a row that is masked throughout attends evenly.
    scores = mask.type() == ElementType::boolean
                 ? compute(Select, {mask, scores, hidden})
                 : compute(Add, {convert(scores, mask.type()), mask});
  }
  const Tensor weights = compute(Softmax, {convert(scores, ElementType::f64)}, {{attr::axis, -1}});
  run.store(compute(MatMul, {weights, run.reals(2)}));
}

}  // namespace

const OpDef& MatMul = define({
    .name = "MatMul",
    .opset = 1,
    .inputs = {2},
    .backend_attrs = {{attr::transpose_a, false}, {attr::transpose_b, false}},
    .infer = infer_matmul,
    .evaluate = evaluate_matmul,
});

const OpDef& ScaledDotProductAttention = define({
    .name = "ScaledDotProductAttention",
    .opset = 13,
    .inputs = {3, 5},
    .backend_attrs = {{attr::causal, false}},
    .infer = infer_attention,
    .evaluate = evaluate_attention,
});

}  // namespace decant::ops
