#include "decant/ir/ops/normalization.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "decant/ir/ops/rows.h"
#include "decant/ir/strided.h"

namespace decant::ops {
namespace {

/// Changes each row along `axes` in place.
template <class Change>
void change_rows(const Evaluation& run, const Ints& axes, Change change) {
  const Rows rows(run.inputs[0].dims(), axes);
  const Tensor matrix = rows.gather(run.inputs[0], ElementType::f64);
  for (int64_t i = 0; i < rows.count(); ++i) {
    change(Rows::row<double>(matrix, i));
  }
  run.store(rows.restore(matrix));
}

ValueTypes infer_softmax(const Inference& in) {
  if (in.ranked()) normalize_axis(in.attrs[attr::axis], in.shape(0).rank());
  return {{in.common_float(), in.shape(0)}};
}

template <bool logarithmic>
void evaluate_softmax(const Evaluation& run) {
  change_rows(run, {run.attrs[attr::axis]}, [](std::span<double> row) {
    const double largest = std::ranges::max(row);
    double total = 0;
    for (const double x : row) {
      total += std::exp(x - largest);
    }
    for (double& x : row) {
      x = logarithmic ? x - largest - std::log(total) : std::exp(x - largest) / total;
    }
  });
}

ValueTypes infer_mvn(const Inference& in) {
  const std::optional<Ints> axes = in.ints(1);
  if (axes && in.ranked()) normalize_axes(*axes, in.shape(0).rank());
  return {{in.common_float(0, 1), in.shape(0)}};
}

void evaluate_mvn(const Evaluation& run) {
  const double epsilon = run.attrs[attr::epsilon];
  const bool inside = run.attrs[attr::eps_mode] == EpsMode::inside_sqrt;
  const bool normalize_variance = run.attrs[attr::normalize_variance];
  change_rows(run, run.ints(1), [&](std::span<double> row) {
    const auto length = static_cast<double>(row.size());
    const double mean = std::reduce(row.begin(), row.end()) / length;
    double variance = 0;
    for (double& x : row) {
      x -= mean;
      variance += x * x / length;
    }
    if (!normalize_variance) return;
    const double deviation = inside ? std::sqrt(variance + epsilon) : std::sqrt(variance) + epsilon;
    for (double& x : row) {
      x /= deviation;
    }
  });
}

ValueTypes infer_batch_norm(const Inference& in) {
  for (size_t input = 1; input < in.count() && in.ranked(); ++input) {
    require(in.shape(input).rank() == 1 && may_equal(in.shape(input)[0], in.shape(0)[1]),
            "input {} must have one element for each of the {} channels", input, in.shape(0)[1]);
  }
  return {{in.common_float(), in.shape(0)}};
}

void evaluate_batch_norm(const Evaluation& run) {
  const Tensor result = run.reals(0).clone();
  const AroundAxis channels(result.dims(), 1);
  const Tensor gamma = run.reals(1);
  const Tensor beta = run.reals(2);
  const Tensor mean = run.reals(3);
  const Tensor variance = run.reals(4);
  for (int64_t plane = 0; plane < channels.outer * channels.length; ++plane) {
    const int64_t c = plane % channels.length;
    const double deviation = std::sqrt(variance.data<double>()[c] + run.attrs[attr::epsilon]);
    const double scale = gamma.data<double>()[c] / deviation;
    for (double& x : result.elements<double>().subspan(plane * channels.inner, channels.inner)) {
      x = (x - mean.data<double>()[c]) * scale + beta.data<double>()[c];
    }
  }
  run.store(result);
}

}  // namespace

const OpDef& Softmax = define({
    .name = "Softmax",
    .opset = 8,
    .backend_attrs = {attr::axis},
    .infer = infer_softmax,
    .evaluate = evaluate_softmax<false>,
    .ir_name = "SoftMax",
});

const OpDef& LogSoftmax = define({
    .name = "LogSoftmax",
    .opset = 5,
    .backend_attrs = {attr::axis},
    .infer = infer_softmax,
    .evaluate = evaluate_softmax<true>,
});

const OpDef& MVN = define({
    .name = "MVN",
    .opset = 6,
    .inputs = {2},
    .backend_attrs = {AttrSpec(attr::epsilon).spelled("eps"),
                      {attr::normalize_variance, true},
                      {attr::eps_mode, EpsMode::inside_sqrt}},
    .infer = infer_mvn,
    .evaluate = evaluate_mvn,
});

const OpDef& BatchNormInference = define({
    .name = "BatchNormInference",
    .opset = 5,
    .inputs = {5},
    .backend_attrs = {attr::epsilon},
    .infer = infer_batch_norm,
    .evaluate = evaluate_batch_norm,
});

}  // namespace decant::ops
