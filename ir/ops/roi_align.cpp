#include <algorithm>
#include <cmath>
#include <limits>

#include "decant/ir/convert.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/taps.h"

namespace decant::ops {
namespace {

using enum ElementType;

constexpr Attr<bool> clockwise_mode{"clockwise_mode"};

template <int coordinates>
ValueTypes infer_roi_align(const Inference& in) {
  const Dims boxes = dims_of(in, 1, 2);
  in.require_integer(2);
  require(may_equal(boxes[1], coordinates) && may_equal(boxes[0], dims_of(in, 2, 1)[0]),
          "expected {} coordinates and one batch index per box", coordinates);
  require(in.attrs[attr::pooled_h] > 0 && in.attrs[attr::pooled_w] > 0 &&
              in.attrs[attr::sampling_ratio] >= 0,
          "the pooled sizes must be positive, and the sampling ratio not negative");
  return {{in.common_float(0, 2),
           {boxes[0], dims_of(in, 0, 4)[1], in.attrs[attr::pooled_h], in.attrs[attr::pooled_w]}}};
}

/// Along one axis of a box: for each bin, where its samples lie. Places are f32, as in every other
/// runtime, because the number of samples jumps with them.
std::vector<Reals> sample_places(const Attributes& attrs, float begin, float extent, int64_t bins) {
  const float width = extent / bins;
  const double count =
      attrs[attr::sampling_ratio] > 0 ? attrs[attr::sampling_ratio] : std::ceil(width);
  constexpr int max_samples = 1 << 16;
  require(count < max_samples, "a box of size {} is too large", extent);
  std::vector<Reals> places(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int step = 0; step < count; ++step) {
      places[bin].push_back(begin + (bin + (step + 0.5) / count) * width);
    }
  }
  return places;
}

/// A box's samples in a frame of its own, and how that frame lies in the image.
struct SampleGrid {
  std::vector<Reals> rows;
  std::vector<Reals> columns;
  double origin_x = 0;
  double origin_y = 0;
  double angle = 0;
};

SampleGrid upright_grid(const Attributes& attrs, const float* corners) {
  const RoiAlignment alignment = attrs[attr::aligned_mode];
  const auto place = [&](float corner) {
    if (alignment == RoiAlignment::half_pixel) corner += 0.5F;
    return corner * static_cast<float>(attrs[attr::spatial_scale]) -
           (alignment == RoiAlignment::asymmetric ? 0 : 0.5F);
  };
  const auto along = [&](float begin, float end, int64_t bins) {
    float extent = place(end) - place(begin);
    if (alignment == RoiAlignment::asymmetric) extent = std::max(extent, 1.0F);
    return sample_places(attrs, place(begin), extent, bins);
  };
  return {along(corners[1], corners[3], attrs[attr::pooled_h]),
          along(corners[0], corners[2], attrs[attr::pooled_w])};
}

SampleGrid rotated_grid(const Attributes& attrs, const float* box) {
  const auto scale = static_cast<float>(attrs[attr::spatial_scale]);
  const auto along = [&](float size, int64_t bins) {
    return sample_places(attrs, -size * scale / 2, size * scale, bins);
  };
  return {.rows = along(box[3], attrs[attr::pooled_h]),
          .columns = along(box[2], attrs[attr::pooled_w]),
          .origin_x = box[0] * scale - 0.5,
          .origin_y = box[1] * scale - 0.5,
          .angle = attrs[clockwise_mode] ? -box[4] : box[4]};
}

/// A sample within a pixel of the image reads its edge.
Taps taps_near(double position, int64_t size) {
  const bool is_near = position >= -1 && position <= size;
  return is_near ? linear_taps(std::min(std::max(position, 0.0), size - 1.0), size) : Taps{};
}

std::vector<Taps> samples_of_bin(const SampleGrid& grid, int64_t bin, const Tensor& data) {
  const double sine = std::sin(grid.angle);
  const double cosine = std::cos(grid.angle);
  std::vector<Taps> samples;
  for (const double y : grid.rows[bin / grid.columns.size()]) {
    for (const double x : grid.columns[bin % grid.columns.size()]) {
      samples.push_back(combine(taps_near(grid.origin_y + y * cosine - x * sine, data.dim(2)),
                                taps_near(grid.origin_x + y * sine + x * cosine, data.dim(3)),
                                data.dim(3)));
    }
  }
  return samples;
}

using Pool = double (*)(const double* channel, const std::vector<Taps>& samples);

double mean_sample(const double* channel, const std::vector<Taps>& samples) {
  double total = 0;
  for (const Taps& taps : samples) {
    total += sample(channel, taps);
  }
  return total / samples.size();
}

/// As in OpenVINO, never below zero.
double largest_sample(const double* channel, const std::vector<Taps>& samples) {
  double largest = 0;
  for (const Taps& taps : samples) {
    largest = std::max(largest, sample(channel, taps));
  }
  return largest;
}

double largest_term(const double* channel, const std::vector<Taps>& samples) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const Taps& taps : samples) {
    if (taps.size() < 4) largest = std::max(largest, 0.0);
    for (const Tap& tap : taps) {
      largest = std::max(largest, tap.weight * channel[tap.offset]);
    }
  }
  return largest;
}

void pool_boxes(const Evaluation& run, Pool pool,
                SampleGrid (*lay_out)(const Attributes&, const float*) = upright_grid) {
  const Tensor data = run.reals(0);
  const std::vector<float> boxes = to_vector<float>(run.inputs[1]);
  const Ints images = run.ints(2);
  const Tensor output = Tensor::zeros(f64, run.outputs[0].dims());
  const int64_t channels = data.dim(1);
  const int64_t pixels = data.dim(2) * data.dim(3);
  const int64_t bins = output.dim(2) * output.dim(3);

  for (int64_t box = 0; box < std::ssize(images); ++box) {
    require(images[box] >= 0 && images[box] < data.dim(0),
            "box {} is in image {}, but there are {}", box, images[box], data.dim(0));
    const SampleGrid grid = lay_out(run.attrs, &boxes[run.inputs[1].dim(1) * box]);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const std::vector<Taps> samples = samples_of_bin(grid, bin, data);
      for (int64_t channel = 0; channel < channels && !samples.empty(); ++channel) {
        output.data<double>()[(box * channels + channel) * bins + bin] =
            pool(data.data<double>() + (images[box] * channels + channel) * pixels, samples);
      }
    }
  }
  run.store(output);
}

OpDef roi_align(std::string_view name, int opset, void (*evaluate)(const Evaluation&)) {
  return {.name = name,
          .opset = opset,
          .inputs = {3},
          .backend_attrs = {attr::pooled_h, attr::pooled_w, attr::sampling_ratio,
                            attr::spatial_scale, attr::roi_pooling,
                            AttrSpec(attr::aligned_mode, RoiAlignment::asymmetric).since(9)},
          .traits = {.first_exact_input = 1},
          .infer = infer_roi_align<4>,
          .evaluate = evaluate};
}

}  // namespace

const OpDef& ROIAlign = define(roi_align("ROIAlign", 3, [](const Evaluation& run) {
  pool_boxes(run, run.attrs[attr::roi_pooling] == RoiPooling::avg ? mean_sample : largest_sample);
}));

const OpDef& ROIAlignLargestTerm = define(roi_align(
    "ROIAlignLargestTerm", 0, [](const Evaluation& run) { pool_boxes(run, largest_term); }));

const OpDef& ROIAlignRotated = define({
    .name = "ROIAlignRotated",
    .opset = 15,
    .inputs = {3},
    .backend_attrs = {attr::pooled_h, attr::pooled_w, attr::sampling_ratio, attr::spatial_scale,
                      clockwise_mode},
    .traits = {.first_exact_input = 1},
    .infer = infer_roi_align<5>,
    .evaluate = [](const Evaluation& run) { pool_boxes(run, mean_sample, rotated_grid); },
});

}  // namespace decant::ops
