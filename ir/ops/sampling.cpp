#include "decant/ir/ops/sampling.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/taps.h"
#include "decant/ir/ops/window.h"

namespace decant {
namespace {

using enum ElementType;

ValueTypes infer_grid_sample(const Inference& in, int64_t rank) {
  in.common_float(1, 2);
  const Dims data = dims_of(in, 0, rank);
  const Dims grid = dims_of(in, 1, rank);
  require(rank > 2 && may_equal(grid.back(), rank - 2) && may_equal(grid[0], data[0]),
          "the grid does not suit the data");
  Dims dims{grid[0], data[1]};
  dims.insert(dims.end(), grid.begin() + 1, grid.end() - 1);
  return {in[0].with_shape(dims)};
}

class GridAxis {
 public:
  GridAxis(const Attributes& attrs, int64_t size)
      : mode_(attrs[attr::sample_mode]),
        padding_(attrs[attr::padding_mode]),
        size_(size),
        low_(attrs[attr::align_corners] ? 0 : -0.5),
        extent_(size - 1 - 2 * low_) {}

  int64_t size() const { return size_; }

  Taps taps(double coordinate) const {
    const double position = low_ + (coordinate + 1) / 2 * extent_;
    if (mode_ == SampleMode::bilinear) return linear_taps(padded(position), size_);
    if (mode_ == SampleMode::nearest) return linear_taps(std::nearbyint(padded(position)), size_);
    Taps taps;
    for (const double step : {-1, 0, 1, 2}) {
      const double pixel = std::floor(position) + step;
      const double source = padded(pixel);
      if (source >= 0 && source < size_)
        taps.push_back({static_cast<int64_t>(source), cubic_weight(pixel - position, -0.75)});
    }
    return taps;
  }

 private:
  double padded(double position) const {
    if (padding_ == SamplePadding::zeros) return position;
    if (padding_ == SamplePadding::reflection && extent_ > 0) {
      position = low_ + std::abs(std::remainder(position - low_, 2 * extent_));
    }
    return std::min(std::max(position, 0.0), size_ - 1.0);
  }

  SampleMode mode_;
  SamplePadding padding_;
  int64_t size_;
  /// The pixel position of the coordinate -1, and how far that of 1 lies from it.
  double low_;
  double extent_;
};

void evaluate_grid_sample(const Evaluation& run) {
  const Tensor data = run.reals(0);
  const Tensor grid = run.reals(1);
  const Tensor output(f64, run.outputs[0].dims());
  const int64_t channels = data.dim(1);
  const int64_t pixels = element_count(std::span(data.dims()).subspan(2));
  const int64_t points = element_count(std::span(output.dims()).subspan(2));
  std::vector<GridAxis> axes;
  for (const int64_t size : std::span(data.dims()).subspan(2)) {
    axes.emplace_back(run.attrs, size);
  }

  for (int64_t image = 0; image < data.dim(0); ++image) {
    for (int64_t point = 0; point < points; ++point) {
      // A point's coordinates run from the last axis to the first.
      const double* coordinate = grid.data<double>() + (image * points + point + 1) * axes.size();
      Taps taps{{0, 1}};
      for (const GridAxis& axis : axes) {
        taps = combine(taps, axis.taps(*--coordinate), axis.size());
      }
      for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
        output.data<double>()[plane * points + point] =
            sample(data.data<double>() + plane * pixels, taps);
      }
    }
  }
  run.store(output);
}

OpDef grid_sample(std::string_view name, int opset, ValueTypes (*infer)(const Inference&)) {
  return {.name = name,
          .opset = opset,
          .inputs = {2},
          .backend_attrs = {{attr::align_corners, false},
                            {attr::sample_mode, SampleMode::bilinear},
                            {attr::padding_mode, SamplePadding::zeros}},
          .traits = {.first_exact_input = 1},
          .infer = infer,
          .evaluate = evaluate_grid_sample};
}

ValueTypes infer_deformable_convolution(const Inference& in) {
  const Dims data = dims_of(in, 0, 4);
  const Dims weights = dims_of(in, 2, 4);
  const int64_t groups = in.attrs[attr::group];
  const int64_t offset_groups = in.attrs[attr::deformable_group];
  const auto divides = [](int64_t count, const Dim& size) {
    return count > 0 && (!size.is_static() || size.value() % count == 0);
  };
  require(divides(groups, weights[0]) && divides(offset_groups, data[1]) &&
              may_equal(weights[1] * groups, data[1]),
          "the channels do not suit {} groups and {} groups of offsets", groups, offset_groups);

  const Window window(in.attrs, 2);
  Dims dims{data[0], weights[2] * weights[3] * offset_groups,
            window.resolve(0, data[2], weights[2]).output,
            window.resolve(1, data[3], weights[3]).output};
  require(in.count() < 4 || std::ranges::equal(dims_of(in, 3, 4), dims, may_equal),
          "the mask must be {}", Shape(dims));
  dims[1] = dims[1] * 2;
  require(std::ranges::equal(dims_of(in, 1, 4), dims, may_equal), "the offsets must be {}",
          Shape(dims));
  dims[1] = weights[0];
  return {{in.common_float(), dims}};
}

/// The samples that the weights multiply, as [N, C, taps, output positions].
Tensor deformed_columns(const Evaluation& run) {
  const Tensor data = run.reals(0);
  const Tensor offsets = run.reals(1);
  const Tensor mask = run.inputs.size() > 3 ? run.reals(3) : Tensor();
  const std::vector<WindowAxis> axes = Window(run.attrs, 2).axes(data.dims(), run.inputs[2].dims());
  const int64_t taps = axes[0].kernel * axes[1].kernel;
  const int64_t points = axes[0].output * axes[1].output;
  const int64_t groups = run.attrs[attr::deformable_group];
  const int64_t group_size = data.dim(1) / groups;

  const bool blends_edge = run.attrs[attr::bilinear_interpolation_pad];
  const auto along = [&](const WindowAxis& axis, int64_t output, int64_t tap, double offset) {
    const double position = output * axis.stride - axis.pad_begin + tap * axis.dilation + offset;
    if (blends_edge) return linear_taps(position, axis.input);
    const bool is_inside = position >= 0 && position < axis.input;
    return is_inside ? linear_taps(std::min(position, axis.input - 1.0), axis.input) : Taps{};
  };

  Tensor columns(f64, {data.dim(0), data.dim(1), taps, points});
  for (int64_t row = 0; row < data.dim(0) * groups * taps; ++row) {
    const int64_t tap = row % taps;
    const int64_t first_plane = row / taps * group_size;
    for (int64_t point = 0; point < points; ++point) {
      const double* offset = offsets.data<double>() + 2 * row * points + point;
      const Taps pixels =
          combine(along(axes[0], point / axes[1].output, tap / axes[1].kernel, offset[0]),
                  along(axes[1], point % axes[1].output, tap % axes[1].kernel, offset[points]),
                  axes[1].input);
      const double weight = mask.size() > 0 ? mask.data<double>()[row * points + point] : 1;
      for (int64_t plane = first_plane; plane < first_plane + group_size; ++plane) {
        columns.data<double>()[(plane * taps + tap) * points + point] =
            weight * sample(data.data<double>() + plane * axes[0].input * axes[1].input, pixels);
      }
    }
  }
  return columns;
}

void evaluate_deformable_convolution(const Evaluation& run) {
  const Tensor columns = deformed_columns(run);
  const Tensor weights = run.reals(2);
  const int64_t groups = run.attrs[attr::group];
  const int64_t depth = weights.dim(1) * columns.dim(2);
  const Tensor product =
      compute(ops::MatMul, {weights.reshaped({groups, weights.dim(0) / groups, depth}),
                            columns.reshaped({columns.dim(0), groups, depth, columns.dim(3)})});
  run.store(product.reshaped(run.outputs[0].dims()));
}

}  // namespace

namespace ops {

const OpDef& GridSample = define(
    grid_sample("GridSample", 9, [](const Inference& in) { return infer_grid_sample(in, 4); }));

const OpDef& GridSampleND =
    define(grid_sample("GridSampleND", 0, [](const Inference& in) -> ValueTypes {
      if (!in.shape(1).has_rank()) return {in[0].with_shape(Shape::unranked())};
      return infer_grid_sample(in, in.shape(1).rank());
    }));

const OpDef& DeformableConvolution = define({
    .name = "DeformableConvolution",
    .opset = 8,
    .inputs = {3, 4},
    .backend_attrs = Window::backend_attrs({{attr::dilations, {}},
                                            {attr::group, 1},
                                            {attr::deformable_group, 1},
                                            {attr::bilinear_interpolation_pad, false}}),
    .infer = infer_deformable_convolution,
    .evaluate = evaluate_deformable_convolution,
});

}  // namespace ops
}  // namespace decant
