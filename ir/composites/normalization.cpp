#include "decant/ir/composites/normalization.h"

#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/window.h"

namespace decant {

Expr standardize(Expr x, const Ints& axes, double epsilon) {
  return build(ops::MVN, {x, axes},
               {{attr::normalize_variance, true},
                {attr::epsilon, epsilon},
                {attr::eps_mode, EpsMode::inside_sqrt}});
}

Expr divide_by_root_mean_square(Expr x, const Ints& axes, double epsilon) {
  const Expr wide = widened(x);
  return cast(wide / sqrt(mean(wide * wide, axes, Axes::keep) + epsilon), x.type());
}

Expr softmax(Expr x, int64_t axis) { return build(ops::Softmax, {x}, {{attr::axis, axis}}); }

Expr standardize_groups(Expr x, int64_t groups, double epsilon) {
  const Expr grouped = reshape(x, {size_of(x, 0), groups, product_of(sizes_of(x, 1)) / groups});
  return reshape(standardize(grouped, {2}, epsilon), {shape_of(x)});
}

// A pool over a picture that has the channels as its rows.
Expr mean_over_channels(Expr x, int64_t size) {
  const Expr picture = reshape(x, {size_of(x, 0), 1, size_of(x, 1), product_of(sizes_of(x, 2))});
  const Expr means = build(ops::AvgPool, {picture},
                           {{attr::kernel, {size, 1}},
                            {attr::pads_begin, {(size - 1) / 2, 0}},
                            {attr::pads_end, {size / 2, 0}},
                            {attr::exclude_pad, false}});
  return reshape(means, {shape_of(x)});
}

}  // namespace decant
