#include "decant/ir/ops/special.h"

#include <Eigen/LU>
#include <algorithm>
#include <compare>
#include <map>
#include <utility>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/strided.h"

namespace decant {
namespace {

using enum ElementType;

ValueTypes infer_unique(const Inference& in) {
  const Dim distinct = Dim::unknown();
  Shape values{distinct};
  Dim total = Dim::unknown();
  if (in.count() == 1 && in.ranked()) total = product(in.shape(0).dims());
  if (in.count() == 2) {
    const std::optional<int64_t> axis = in.integer(1);
    values = Shape::unranked();
    if (axis && in.shape(0).has_rank()) {
      Dims dims = in.shape(0).dims();
      total = std::exchange(dims[normalize_axis(*axis, std::ssize(dims))], distinct);
      values = dims;
    }
  }
  const ElementType index = in.attrs[attr::index_element_type];
  return {in[0].with_shape(values),
          {index, {distinct}},
          {index, {total}},
          {in.attrs[attr::count_element_type], {distinct}}};
}

/// The positions along the axis, grouped by equal slices, with the groups in ascending order.
template <class T>
std::vector<Ints> group_equal_slices(const Tensor& data, const AroundAxis& around) {
  const auto precedes = [](const std::vector<T>& a, const std::vector<T>& b) {
    // Unlike `<`, this orders NaN too.
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                  std::compare_weak_order_fallback) < 0;
  };
  std::map<std::vector<T>, Ints, decltype(precedes)> groups;
  for (int64_t position = 0; position < around.length; ++position) {
    std::vector<T> slice;
    for (int64_t outer = 0; outer < around.outer; ++outer) {
      const T* run = data.data<T>() + (outer * around.length + position) * around.inner;
      slice.insert(slice.end(), run, run + around.inner);
    }
    groups[std::move(slice)].push_back(position);
  }
  std::vector<Ints> ordered;
  ordered.reserve(groups.size());
  for (auto& [slice, positions] : groups) {
    ordered.push_back(std::move(positions));
  }
  return ordered;
}

std::vector<Ints> group_equal_slices(const Tensor& data, int64_t axis) {
  const AroundAxis around(data.dims(), axis);
  if (data.type() == string) return group_equal_slices<std::string>(data, around);
  if (data.type() == u64) return group_equal_slices<uint64_t>(data, around);
  if (is_float(data.type())) return group_equal_slices<double>(convert(data, f64), around);
  return group_equal_slices<int64_t>(convert(data, i64), around);
}

void evaluate_unique(const Evaluation& run) {
  const bool has_axis = run.inputs.size() == 2;
  const Tensor data = has_axis ? run.inputs[0] : run.inputs[0].reshaped({run.inputs[0].size()});
  const int64_t axis = has_axis ? normalize_axis(to_integer(run.inputs[1]), data.rank()) : 0;
  std::vector<Ints> groups = group_equal_slices(data, axis);
  if (!run.attrs[attr::sorted]) std::ranges::sort(groups);

  const Tensor firsts(i64, {std::ssize(groups)});
  const Tensor inverse(i64, {data.dim(axis)});
  const Tensor counts(i64, firsts.dims());
  for (int64_t group = 0; group < firsts.size(); ++group) {
    firsts.data<int64_t>()[group] = groups[group].front();
    counts.data<int64_t>()[group] = std::ssize(groups[group]);
    for (const int64_t position : groups[group]) {
      inverse.data<int64_t>()[position] = group;
    }
  }
  run.outputs[0] = compute(ops::Gather, {data, firsts, Tensor::of({}, Ints{axis})});
  run.store(firsts, 1);
  run.store(inverse, 2);
  run.store(counts, 3);
}

ValueTypes infer_bit_cast(const Inference& in) {
  const ElementType type = in.attrs[attr::destination_type];
  require(!is_object(type) && bit_width(type) == bit_width(in[0].element),
          "{} is not as wide as {}", type, in[0].element);
  return {{type, in.shape(0)}};
}

void evaluate_bit_cast(const Evaluation& run) {
  const Tensor& data = run.inputs[0];
  if (run.outputs[0].type() == boolean) return run.store(Tensor(u8, data.dims(), data.data()));
  std::ranges::copy(data.bytes(), run.outputs[0].data());
}

ValueTypes infer_determinant(const Inference& in) {
  const ElementType type = in.common_float();
  if (!in.ranked()) return {{type, Shape::unranked()}};
  const Dims& dims = in.shape(0).dims();
  require(dims.size() >= 2 && may_equal(dims.end()[-2], dims.back()), "expected square matrices");
  return {{type, Dims(dims.begin(), dims.end() - 2)}};
}

void evaluate_determinant(const Evaluation& run) {
  const Tensor matrices = run.reals(0);
  const int64_t size = matrices.dim(-1);
  const Tensor determinants(f64, run.outputs[0].dims());
  for (int64_t i = 0; i < determinants.size(); ++i) {
    const Eigen::Map<const Eigen::MatrixXd> matrix(matrices.data<double>() + i * size * size, size,
                                                   size);
    determinants.data<double>()[i] = matrix.determinant();
  }
  run.store(determinants);
}

void evaluate_inverse(const Evaluation& run) {
  const Tensor matrices = run.reals(0).clone();
  const int64_t size = matrices.dim(-1);
  for (int64_t first = 0; first < matrices.size(); first += size * size) {
    Eigen::Map<Eigen::MatrixXd> matrix(matrices.data<double>() + first, size, size);
    matrix = matrix.inverse().eval();
    if (run.attrs[attr::adjoint]) matrix.transposeInPlace();
  }
  run.store(matrices);
}

}  // namespace

namespace ops {

const OpDef& Unique = define({
    .name = "Unique",
    .opset = 10,
    .inputs = {1, 2},
    .backend_attrs = {{attr::sorted, true},
                      {attr::index_element_type, i64},
                      {attr::count_element_type, i64}},
    .infer = infer_unique,
    .evaluate = evaluate_unique,
});

const OpDef& BitCast = define({
    .name = "BitCast",
    .backend_attrs = {attr::destination_type},
    .infer = infer_bit_cast,
    .evaluate = evaluate_bit_cast,
});

const OpDef& Inverse = define({
    .name = "Inverse",
    .opset = 14,
    .backend_attrs = {{attr::adjoint, false}},
    .infer =
        [](const Inference& in) {
          return ValueTypes{infer_determinant(in)[0].with_shape(in.shape(0))};
        },
    .evaluate = evaluate_inverse,
});

const OpDef& Determinant = define({
    .name = "Determinant",
    .infer = infer_determinant,
    .evaluate = evaluate_determinant,
});

}  // namespace ops
}  // namespace decant
