#include <algorithm>
#include <cmath>

#include "decant/ir/ops/shapes.h"
#include "decant/ir/ops/ssd.h"

namespace decant::ops {
namespace {

constexpr Attr<Reals> min_size{"min_size"};
constexpr Attr<Reals> max_size{"max_size"};
constexpr Attr<Reals> aspect_ratio{"aspect_ratio"};
constexpr Attr<Reals> density{"density"};
constexpr Attr<Reals> fixed_ratio{"fixed_ratio"};
constexpr Attr<Reals> fixed_size{"fixed_size"};
constexpr Attr<Reals> variance{"variance"};
constexpr Attr<Reals> widths{"width"};
constexpr Attr<Reals> heights{"height"};
constexpr Attr<double> step{"step"};
constexpr Attr<double> step_w{"step_w"};
constexpr Attr<double> step_h{"step_h"};
constexpr Attr<double> offset{"offset"};
constexpr Attr<bool> clip{"clip"};
constexpr Attr<bool> flip{"flip"};
constexpr Attr<bool> scale_all_sizes{"scale_all_sizes"};
constexpr Attr<bool> max_before_ratios{"min_max_aspect_ratios_order"};

struct Point {
  double x = 0;
  double y = 0;
};

/// A box relative to the centre of its cell, in pixels.
struct Anchor {
  Point size;
  Point shift;
  bool always_clipped = false;
};
using Anchors = std::vector<Anchor>;

Point sized(double side, double ratio) {
  return {side * std::sqrt(ratio), side / std::sqrt(ratio)};
}

/// The distinct aspect ratios, 1 first.
Reals ratios_of(const Attributes& attrs) {
  Reals ratios{1};
  for (const double ratio : attrs[aspect_ratio]) {
    const auto is_same = [&](double known) { return std::abs(known - ratio) < 1e-6; };
    if (std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (attrs[flip]) ratios.push_back(1 / ratio);
  }
  return ratios;
}

/// Each fixed size is repeated on a small grid within the cell.
void add_dense_anchors(const Attributes& attrs, Anchors& anchors) {
  require(attrs[density].size() >= attrs[fixed_size].size(), "each fixed size needs a density");
  for (size_t i = 0; i < attrs[fixed_size].size(); ++i) {
    const double side = attrs[fixed_size][i];
    require(attrs[density][i] >= 1 && attrs[density][i] <= 64, "a density is out of range");
    const auto count = static_cast<int>(attrs[density][i]);
    const double gap = std::floor(side / count);
    const double first = gap / 2 - std::floor(side / 2);
    for (const double ratio : attrs[fixed_ratio].empty() ? ratios_of(attrs) : attrs[fixed_ratio]) {
      for (int row = 0; row < count; ++row) {
        for (int column = 0; column < count; ++column) {
          anchors.push_back({sized(side, ratio), {first + column * gap, first + row * gap}, true});
        }
      }
    }
  }
}

/// Without `scale_all_sizes`, sizes are fractions of the image's height, and only the first comes
/// in every ratio.
Anchors prior_anchors(const Attributes& attrs, double image_height) {
  Anchors anchors;
  add_dense_anchors(attrs, anchors);
  const bool scale_all = attrs[scale_all_sizes];
  const double unit = scale_all ? 1 : image_height;
  const Reals& sides = attrs[min_size];
  const Reals ratios = ratios_of(attrs);
  for (size_t i = 0; i < sides.size(); ++i) {
    anchors.push_back({sized(sides[i] * unit, 1)});
    const size_t after_square = anchors.size();
    for (size_t r = 1; r < ratios.size() && (scale_all || i + 1 == sides.size()); ++r) {
      anchors.push_back({sized(sides[scale_all ? i : 0] * unit, ratios[r])});
    }
    if (!scale_all || i >= attrs[max_size].size()) continue;
    const auto place = attrs[max_before_ratios] ? anchors.begin() + after_square : anchors.end();
    anchors.insert(place, {sized(std::sqrt(sides[i] * attrs[max_size][i]), 1)});
  }
  return anchors;
}

Anchors clustered_anchors(const Attributes& attrs) {
  require(attrs[widths].size() == attrs[heights].size(), "widths and heights differ in number");
  Anchors anchors;
  for (size_t i = 0; i < attrs[widths].size(); ++i) {
    anchors.push_back({{attrs[widths][i], attrs[heights][i]}});
  }
  return anchors;
}

ValueTypes infer_boxes(const Inference& in, const Anchors& anchors) {
  const size_t variances = in.attrs[variance].size();
  require(variances <= 1 || variances == 4, "expected 1 or 4 variances, found {}", variances);
  const std::optional<Dims> grid = in.dims(0);
  const std::optional<Dims> image = in.dims(1);
  if (!grid || !image) return {{ElementType::f32, {2, Dim::unknown()}}};
  require(grid->size() == 2 && image->size() == 2, "each input must be a height and a width");
  const Dim cells = as_size((*grid)[0]) * as_size((*grid)[1]);
  return {{ElementType::f32, {2, cells * 4 * std::ssize(anchors)}}};
}

Point size_in(const Evaluation& run, size_t input) {
  const Tensor size = run.reals(input);
  return {size.data<double>()[1], size.data<double>()[0]};
}

/// A `stride` of 0 spreads the grid over the image.
void lay_out(const Evaluation& run, const Anchors& anchors, Point stride, double centre) {
  const Ints cells = run.ints(0);
  const Point grid = size_in(run, 0);
  const Point image = size_in(run, 1);
  if (stride.x == 0 && stride.y == 0) stride = {image.x / grid.x, image.y / grid.y};
  const Reals variances = run.attrs[variance].empty() ? Reals{0.1} : run.attrs[variance];

  float* box = run.outputs[0].data<float>();
  for (int64_t cell = 0; cell < cells[0] * cells[1]; ++cell) {
    const int64_t row = cell / cells[1];
    for (const Anchor& anchor : anchors) {
      const double x = (static_cast<double>(cell % cells[1]) + centre) * stride.x + anchor.shift.x;
      const double y = (static_cast<double>(row) + centre) * stride.y + anchor.shift.y;
      for (const double side : {-0.5, 0.5}) {
        for (const double edge :
             {(x + side * anchor.size.x) / image.x, (y + side * anchor.size.y) / image.y}) {
          *box++ = anchor.always_clipped || run.attrs[clip] ? std::clamp(edge, 0.0, 1.0) : edge;
        }
      }
    }
  }
  for (int64_t i = 0; i < run.outputs[0].dim(1); ++i) {
    box[i] = variances[i % variances.size()];
  }
}

void evaluate_prior_box(const Evaluation& run) {
  const double image_height = size_in(run, 1).y;
  double stride = run.attrs[step];
  if (!run.attrs[scale_all_sizes]) {
    stride = image_height * (stride == -1 ? 1 / size_in(run, 0).y : stride);
  }
  lay_out(run, prior_anchors(run.attrs, image_height), {stride, stride},
          stride == 0 ? 0.5 : run.attrs[offset]);
}

void evaluate_clustered(const Evaluation& run) {
  const auto stride = [&](double own) { return own != 0 ? own : run.attrs[step]; };
  lay_out(run, clustered_anchors(run.attrs), {stride(run.attrs[step_w]), stride(run.attrs[step_h])},
          run.attrs[offset]);
}

}  // namespace

const OpDef& PriorBox = define({
    .name = "PriorBox",
    .opset = 1,
    .inputs = {2},
    .backend_attrs = {{min_size, {}},
                      {max_size, {}},
                      {aspect_ratio, {}},
                      {density, {}},
                      {fixed_ratio, {}},
                      {fixed_size, {}},
                      {clip, false},
                      {flip, false},
                      {step, 0},
                      {offset, 0},
                      {variance, {}},
                      {scale_all_sizes, true},
                      AttrSpec(max_before_ratios, true).since(8)},
    .infer = [](const Inference& in) { return infer_boxes(in, prior_anchors(in.attrs, 1)); },
    .evaluate = evaluate_prior_box,
});

const OpDef& PriorBoxClustered = define({
    .name = "PriorBoxClustered",
    .opset = 1,
    .inputs = {2},
    .backend_attrs = {{widths, {}},
                      {heights, {}},
                      {clip, true},
                      {step, 0},
                      {step_w, 0},
                      {step_h, 0},
                      {offset, 0},
                      {variance, {}}},
    .infer = [](const Inference& in) { return infer_boxes(in, clustered_anchors(in.attrs)); },
    .evaluate = evaluate_clustered,
});

}  // namespace decant::ops
