#include <algorithm>
#include <cmath>
#include <numeric>

#include "decant/ir/convert.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/taps.h"

namespace decant::ops {
namespace {

constexpr Attr<Binning> mode{"mode", "average bilinear"};
constexpr Attr<int64_t> output_dim{"output_dim"};
constexpr Attr<int64_t> group_size{"group_size"};
constexpr Attr<int64_t> spatial_bins_x{"spatial_bins_x"};
constexpr Attr<int64_t> spatial_bins_y{"spatial_bins_y"};

/// One axis of a box, and one of its bins. The arithmetic is f32, as in other runtimes, because
/// it decides which pixels a bin has.
struct Span {
  float begin;
  float end;
  int64_t bin;
  int64_t bins;
  int64_t pixels;
};

/// The pixels that a bin touches, if the box starts at `origin` and is `extent` wide.
Ints pixels_of(const Span& span, float origin, float extent) {
  const float width = extent / span.bins;
  const auto inside = [&](float edge) {
    return static_cast<int64_t>(std::fmin(std::fmax(edge, 0), span.pixels));
  };
  const int64_t first = inside(std::floor(span.bin * width + origin));
  return iota(first, std::max(first, inside(std::ceil((span.bin + 1) * width + origin))));
}

/// The bins' samples run from one end of the box to the other, which are fractions of the image.
Taps taps_of(const Span& span) {
  const float last = span.pixels - 1;
  const float step = (span.end - span.begin) * last / (span.bins - 1);
  float position =
      span.bin == span.bins - 1 ? span.end * last : span.bin * step + span.begin * last;
  if (span.bins == 1) position = (span.begin + span.end) / 2 * last;
  return position >= 0 && position <= last ? linear_taps(position, span.pixels) : Taps{};
}

/// One element of the output, and what it is computed from.
struct Bin {
  const Attributes& attrs;
  const double* image;
  int64_t channel;
  Span rows;
  Span columns;

  const double* plane(int64_t index) const { return image + index * rows.pixels * columns.pixels; }

  Reals values(int64_t index, const Ints& ys, const Ints& xs) const {
    Reals found;
    for (const int64_t y : ys) {
      for (const int64_t x : xs) {
        found.push_back(plane(index)[y * columns.pixels + x]);
      }
    }
    return found;
  }

  double sampled(int64_t index, const Span& y, const Span& x) const {
    return sample(plane(index), combine(taps_of(y), taps_of(x), columns.pixels));
  }
};

double largest_pixel(const Bin& bin) {
  const auto scale = static_cast<float>(bin.attrs[attr::spatial_scale]);
  const auto pixels = [&](const Span& span) {
    const float first = std::round(span.begin * scale);
    return pixels_of(span, first, std::max(std::round(span.end * scale) - first + 1, 1.0F));
  };
  const Reals values = bin.values(bin.channel, pixels(bin.rows), pixels(bin.columns));
  return values.empty() ? 0 : std::ranges::max(values);
}

double one_sample(const Bin& bin) { return bin.sampled(bin.channel, bin.rows, bin.columns); }

double mean_of_own_channel(const Bin& bin) {
  const auto scale = static_cast<float>(bin.attrs[attr::spatial_scale]);
  const auto pixels = [&](const Span& span) {
    const float first = std::round(span.begin) * scale;
    return pixels_of(span, first, std::max((std::round(span.end) + 1) * scale - first, 0.1F));
  };
  const int64_t plane =
      (bin.channel * bin.rows.bins + bin.rows.bin) * bin.columns.bins + bin.columns.bin;
  const Reals values = bin.values(plane, pixels(bin.rows), pixels(bin.columns));
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

/// Every part of the box is sampled as a whole box would be, in channels of its own.
double mean_over_parts(const Bin& bin) {
  const auto scale = static_cast<float>(bin.attrs[attr::spatial_scale]);
  const auto part = [&](Span span, int64_t index, int64_t count) {
    const float width = (span.end * scale - span.begin * scale) / count;
    span.end = span.begin * scale + (index + 1) * width;
    span.begin = span.begin * scale + index * width;
    return span;
  };
  const int64_t across = bin.attrs[spatial_bins_x];
  const int64_t down = bin.attrs[spatial_bins_y];
  double total = 0;
  for (int64_t index = 0; index < across * down; ++index) {
    total += bin.sampled(index * bin.attrs[output_dim] + bin.channel,
                         part(bin.rows, index / across, down),
                         part(bin.columns, index % across, across));
  }
  return total / (across * down);
}

void fill_bins(const Evaluation& run, double (*pool)(const Bin&)) {
  const Tensor data = run.reals(0);
  const Tensor boxes = convert(run.inputs[1], ElementType::f32);
  const Tensor output(ElementType::f64, run.outputs[0].dims());
  const int64_t height = output.dim(2);
  const int64_t width = output.dim(3);
  double* next = output.data<double>();
  for (int64_t index = 0; index < boxes.dim(0); ++index) {
    const float* box = boxes.data<float>() + 5 * index;
    require(box[0] >= 0 && box[0] < data.dim(0), "box {} is in image {}, but there are {}", index,
            box[0], data.dim(0));
    const double* image =
        data.data<double>() + static_cast<int64_t>(box[0]) * (data.size() / data.dim(0));
    for (int64_t channel = 0; channel < output.dim(1); ++channel) {
      for (int64_t bin = 0; bin < height * width; ++bin) {
        const Span rows{box[2], box[4], bin / width, height, data.dim(2)};
        const Span columns{box[1], box[3], bin % width, width, data.dim(3)};
        *next++ = pool({run.attrs, image, channel, rows, columns});
      }
    }
  }
  run.store(output);
}

ValueTypes binned(const Inference& in, const Dim& channels, int64_t height, int64_t width) {
  const Dims boxes = dims_of(in, 1, 2);
  require(may_equal(boxes[1], 5), "expected a batch index and four coordinates per box");
  require(height > 0 && width > 0, "the pooled sizes must be positive");
  return {{in.common_float(), {boxes[0], channels, height, width}}};
}

ValueTypes infer_position_sensitive(const Inference& in) {
  const int64_t size = in.attrs[group_size];
  const Ints parts = in.attrs[mode] == Binning::bilinear
                         ? Ints{in.attrs[spatial_bins_y], in.attrs[spatial_bins_x]}
                         : Ints{size, size};
  const int64_t channels = element_count(Ints{in.attrs[output_dim], parts[0], parts[1]});
  require(channels > 0 && may_equal(dims_of(in, 0, 4)[1], channels),
          "expected {} channels, found {}", channels, in.shape(0));
  return binned(in, in.attrs[output_dim], size, size);
}

}  // namespace

const OpDef& ROIPooling = define({
    .name = "ROIPooling",
    .opset = 2,
    .inputs = {2},
    .backend_attrs = {attr::pooled_h,
                      attr::pooled_w,
                      attr::spatial_scale,
                      {attr::binning, Binning::whole_pixels}},
    .traits = {.first_exact_input = 1},
    .infer =
        [](const Inference& in) {
          return binned(in, dims_of(in, 0, 4)[1], in.attrs[attr::pooled_h],
                        in.attrs[attr::pooled_w]);
        },
    .evaluate =
        [](const Evaluation& run) {
          fill_bins(run,
                    run.attrs[attr::binning] == Binning::bilinear ? one_sample : largest_pixel);
        },
});

const OpDef& PSROIPooling = define({
    .name = "PSROIPooling",
    .opset = 1,
    .inputs = {2},
    .backend_attrs = {output_dim,
                      {group_size, 1},
                      attr::spatial_scale,
                      {mode, Binning::whole_pixels},
                      {spatial_bins_x, 1},
                      {spatial_bins_y, 1}},
    .traits = {.first_exact_input = 1},
    .infer = infer_position_sensitive,
    .evaluate =
        [](const Evaluation& run) {
          fill_bins(run,
                    run.attrs[mode] == Binning::bilinear ? mean_over_parts : mean_of_own_channel);
        },
});

}  // namespace decant::ops
