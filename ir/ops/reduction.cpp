#include "decant/ir/ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "decant/ir/ops/elementwise_kit.h"
#include "decant/ir/ops/rows.h"
#include "decant/ir/ops/shapes.h"

namespace decant::ops {
namespace {

using elementwise::Domain;
using elementwise::with_wide_type;

/// Signed overflow is undefined in C++, so integers are summed as unsigned.
template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

enum class Reduce { sum, mean, product, max, min, l1, l2 };

/// What the largest element of nothing is, in a tensor of `type`; or the smallest, for `min`.
template <class T>
T empty_extreme(Reduce kind, ElementType type) {
  if constexpr (std::is_floating_point_v<T>) {
    return (kind == Reduce::max ? -1 : 1) * std::numeric_limits<T>::infinity();
  } else {
    if (type == ElementType::boolean) return kind == Reduce::max ? 0 : 1;
    const uint64_t highest = UINT64_MAX >> (64 - bit_width(type) + (is_signed(type) ? 1 : 0));
    if (kind == Reduce::min) return static_cast<T>(highest);
    return is_signed(type) ? static_cast<T>(~highest) : 0;
  }
}

template <class T>
T reduce_row(Reduce kind, std::span<T> row, ElementType type) {
  if (kind == Reduce::max || kind == Reduce::min) {
    T best = empty_extreme<T>(kind, type);
    for (const T x : row) {
      if (std::isnan(x) || (kind == Reduce::max ? x > best : x < best)) best = x;
    }
    return best;
  }
  Accumulator<T> total = kind == Reduce::product ? 1 : 0;
  for (const T x : row) {
    const auto term = static_cast<Accumulator<T>>(x);
    if (kind == Reduce::product) {
      total *= term;
    } else if (kind == Reduce::l2) {
      total += term * term;
    } else {
      total += kind == Reduce::l1 && x < T{0} ? 0 - term : term;
    }
  }
  if (kind == Reduce::l2) return static_cast<T>(std::sqrt(total));
  const bool divides = kind == Reduce::mean && (std::is_floating_point_v<T> || !row.empty());
  return divides ? static_cast<T>(total) / static_cast<T>(row.size()) : static_cast<T>(total);
}

void evaluate_reduce(const Evaluation& run, Reduce kind) {
  const Tensor& data = run.inputs[0];
  const Rows rows(data.dims(), run.ints(1));
  with_wide_type<Domain::numbers>(data.type(), [&]<class T>(T) {
    const Tensor matrix = rows.gather(data, element_type_of<T>());
    const Tensor result(matrix.type(), run.outputs[0].dims());
    for (int64_t i = 0; i < rows.count(); ++i) {
      result.data<T>()[i] = reduce_row(kind, Rows::row<T>(matrix, i), data.type());
    }
    run.store(result);
  });
}

ValueTypes infer_reduce(const Inference& in) {
  const Shape& own = in.shape(0);
  const bool keep_dims = in.attrs[attr::keep_dims];
  const std::optional<Ints> given = in.ints(1);
  if (!own.has_rank() || (!given && !keep_dims && !in.shape(1).is_static())) {
    return {in[0].with_shape(Shape::unranked())};
  }
  if (!given) {
    const int64_t dropped = keep_dims ? 0 : element_count(in.shape(1).to_ints());
    return {in[0].with_shape(Shape::unknown_of_rank(own.rank() - dropped))};
  }
  const Ints axes = normalize_axes(*given, own.rank());
  Dims dims;
  for (int64_t axis = 0; axis < own.rank(); ++axis) {
    if (!contains(axes, axis)) {
      dims.push_back(own[axis]);
    } else if (keep_dims) {
      dims.emplace_back(1);
    }
  }
  return {in[0].with_shape(dims)};
}

/// The product of part of a shape is how exporters count elements.
ValueTypes infer_reduce_prod(const Inference& in) {
  ValueTypes outputs = infer_reduce(in);
  const Shape& shape = outputs[0].shape;
  if (in[0].values && shape.is_static() && element_count(shape.to_ints()) == 1) {
    outputs[0].values = Dims{product(*in[0].values)};
  }
  return outputs;
}

template <Reduce kind>
const OpDef& reduction(std::string_view name, int opset = 1) {
  return define({
      .name = name,
      .opset = opset,
      .inputs = {2},
      .backend_attrs = {{attr::keep_dims, false}},
      .infer = kind == Reduce::product ? infer_reduce_prod : infer_reduce,
      .evaluate = [](const Evaluation& run) { evaluate_reduce(run, kind); },
  });
}

void evaluate_cum_sum(const Evaluation& run) {
  const Tensor& data = run.inputs[0];
  const Rows rows(data.dims(), {run.inputs.size() > 1 ? to_integer(run.inputs[1]) : 0});
  const bool exclusive = run.attrs[attr::exclusive];
  const bool reverse = run.attrs[attr::reverse];
  with_wide_type<Domain::numbers>(data.type(), [&]<class T>(T) {
    const Tensor matrix = rows.gather(data, element_type_of<T>());
    for (int64_t i = 0; i < rows.count(); ++i) {
      const std::span<T> row = Rows::row<T>(matrix, i);
      Accumulator<T> total = 0;
      for (size_t step = 0; step < row.size(); ++step) {
        T& element = row[reverse ? row.size() - 1 - step : step];
        const Accumulator<T> before = total;
        total += static_cast<Accumulator<T>>(element);
        element = static_cast<T>(exclusive ? before : total);
      }
    }
    run.store(rows.restore(matrix));
  });
}

ValueTypes infer_top_k(const Inference& in) {
  Shape shape = in.shape(0);
  if (shape.has_rank()) {
    Dims dims = shape.dims();
    Dim& size = dims[normalize_axis(in.attrs[attr::axis], shape.rank())];
    const std::optional<Dims> k = in.dims(1);
    require(!k || k->size() == 1, "k must be a scalar");
    size = k ? min(as_size(k->front()), size) : Dim::unknown();
    shape = dims;
  }
  return {in[0].with_shape(shape), {in.attrs[attr::index_element_type], shape}};
}

template <class T>
Ints best_places(std::span<T> row, int64_t k, bool largest) {
  const auto below = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  Ints places = iota(0, std::ssize(row));
  std::partial_sort(places.begin(), places.begin() + k, places.end(), [&](int64_t a, int64_t b) {
    if (below(row[a], row[b])) return !largest;
    return below(row[b], row[a]) ? largest : a < b;
  });
  places.resize(k);
  return places;
}

void evaluate_top_k(const Evaluation& run) {
  const Tensor& data = run.inputs[0];
  const Rows rows(data.dims(), {run.attrs[attr::axis]});
  const int64_t k = run.outputs[0].dim(run.attrs[attr::axis]);
  const bool largest = run.attrs[attr::top_k_mode] == TopKMode::max;
  with_wide_type<Domain::numbers>(data.type(), [&]<class T>(T) {
    const Tensor matrix = rows.gather(data, element_type_of<T>());
    const Tensor values(matrix.type(), {rows.count(), k});
    const Tensor indices(ElementType::i64, {rows.count(), k});
    for (int64_t i = 0; i < rows.count(); ++i) {
      const std::span<T> row = Rows::row<T>(matrix, i);
      Ints places = best_places(row, k, largest);
      if (run.attrs[attr::sort] == TopKSort::index) std::ranges::sort(places);
      std::ranges::copy(places, Rows::row<int64_t>(indices, i).begin());
      std::ranges::transform(places, Rows::row<T>(values, i).begin(),
                             [&](int64_t place) { return row[place]; });
    }
    run.store(rows.restore(values), 0);
    run.store(rows.restore(indices), 1);
  });
}

}  // namespace

const OpDef& ReduceSum = reduction<Reduce::sum>("ReduceSum");
const OpDef& ReduceMean = reduction<Reduce::mean>("ReduceMean");
const OpDef& ReduceProd = reduction<Reduce::product>("ReduceProd");
const OpDef& ReduceMax = reduction<Reduce::max>("ReduceMax");
const OpDef& ReduceMin = reduction<Reduce::min>("ReduceMin");
const OpDef& ReduceL1 = reduction<Reduce::l1>("ReduceL1", 4);
const OpDef& ReduceL2 = reduction<Reduce::l2>("ReduceL2", 4);
const OpDef& ReduceLogicalAnd = reduction<Reduce::min>("ReduceLogicalAnd");
const OpDef& ReduceLogicalOr = reduction<Reduce::max>("ReduceLogicalOr");

const OpDef& CumSum = define({
    .name = "CumSum",
    .opset = 3,
    .inputs = {1, 2},
    .backend_attrs = {{attr::exclusive, false}, {attr::reverse, false}},
    .infer = [](const Inference& in) -> ValueTypes { return {in[0].with_shape(in.shape(0))}; },
    .evaluate = evaluate_cum_sum,
});

const OpDef& TopK = define({
    .name = "TopK",
    .opset = 11,
    .inputs = {2},
    .backend_attrs = {attr::axis,
                      {attr::top_k_mode, TopKMode::max},
                      {attr::sort, TopKSort::value},
                      {attr::index_element_type, ElementType::i64},
                      {attr::stable, true}},
    .infer = infer_top_k,
    .evaluate = evaluate_top_k,
});

}  // namespace decant::ops
