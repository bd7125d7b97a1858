#include "decant/ir/composites/convolution.h"

#include <algorithm>

#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/window.h"

namespace decant {
namespace {

Expr split_into_groups(Expr weights, int64_t groups) {
  return reshape(weights, {groups, size_of(weights, 0) / groups, sizes_of(weights, 1)});
}

bool is_known_crop(Expr counts) {
  const std::optional<Ints> known = counts->ints();
  return known && std::ranges::all_of(*known, [](int64_t count) { return count >= 0; });
}

}  // namespace

Expr convolution(Expr x, Expr weights, int64_t groups, const Attributes& window) {
  if (groups == 1) return build(ops::Convolution, {x, weights}, window);
  return build(ops::GroupConvolution, {x, split_into_groups(weights, groups)}, window);
}

Expr deconvolution(Expr x, Expr weights, int64_t groups, Attributes window, Expr before,
                   Expr after) {
  const bool crops_itself = is_known_crop(before) && is_known_crop(after);
  const Ints none(x.rank() - 2, 0);
  window.set({attr::auto_pad, AutoPad::explicit_pads});
  window.set({attr::pads_begin, crops_itself ? *before->ints() : none});
  window.set({attr::pads_end, crops_itself ? *after->ints() : none});
  const Expr y = groups == 1 ? build(ops::ConvolutionBackpropData, {x, weights}, window)
                             : build(ops::GroupConvolutionBackpropData,
                                     {x, split_into_groups(weights, groups)}, window);
  if (crops_itself) return y;
  const auto pads = [&](Expr counts) { return vector_of(y.region(), {0, 0, -counts}); };
  return build(ops::Pad, {y, pads(before), pads(after)});
}

Expr plus_bias(Expr y, Expr bias) { return bias ? y + along_axis(bias, 1, y.rank()) : y; }

}  // namespace decant
