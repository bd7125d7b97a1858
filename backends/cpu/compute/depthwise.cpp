#include "decant/backends/cpu/compute/convolution.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// The numbers in one plane. Neighbouring bands overlap, so a small plane repeats much work.
constexpr int64_t kPlaneSize = int64_t{24} << 10;
// Lines this long fill the register tiles well enough to be multiplied one at a time.
constexpr int64_t kLongLine = 24;

constexpr int64_t kLeastLines = 7;
int64_t reach(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

int64_t plane_width(const WindowAxis& x) {
  return std::max(reach(x, round_up(x.output, kDepthwiseRun)), x.pad_begin + x.input);
}

// Computes a band of output lines. For each panel of channels it fills a plane with the input
// lines that the band reads, between zeros for the padding, and slides the filters over that.
class Band {
 public:
  Band(const Kernels& kernels, const Depthwise& depthwise, int64_t image, Range lines)
      : kernels_(kernels),
        depthwise_(depthwise),
        x_(depthwise.geometry.x),
        y_(depthwise.geometry.y),
        width_(kernels.panel_width),
        image_(image),
        lines_(lines),
        height_(reach(y_, lines.size())),
        top_(tap_position(y_, lines.begin, 0)),
        inside_(steps_within(top_, 1, {0, y_.input}, {0, height_})),
        scratch_(2 * height_ * plane_width(x_) * width_),
        plane_{scratch_.data(), plane_width(x_) * width_} {
    clear_padding();
  }

  void compute(Range channels, ConstRows input, Rows output) const {
    const PackedWeights& weights = depthwise_.weights;
    const ConstRows pixels = input.from((image_ * y_.input + top_ + inside_.begin) * x_.input, 0);
    for (int64_t channel = channels.begin; channel < channels.end; channel += width_) {
      const int64_t count = std::min(width_, channels.end - channel);
      if (depthwise_.expansion) {
        expand_into_plane(pixels, channel, count);
      } else {
        map_into_plane({}, pixels.from(0, channel), count);
      }
      kernels_.depthwise({
          .plane = plane_,
          .weights = weights.panels.row(channel / width_),
          .bias = weights.bias + channel,
          .kernel = {y_.kernel, x_.kernel},
          .strides = {y_.stride, x_.stride},
          .dilations = {y_.dilation, x_.dilation},
          .output = output.from((image_ * y_.output + lines_.begin) * x_.output, channel),
          .output_size = {lines_.size(), x_.output},
          .channels = count,
          .activation = depthwise_.activation,
      });
    }
  }

 private:
  Rows line_interior(int64_t line) const {
    return {plane_.row(inside_.begin + line) + x_.pad_begin * width_, width_};
  }

  void clear_padding() const {
    float* cleared_from = plane_.data;
    for (int64_t line = 0; line < inside_.size(); ++line) {
      std::fill(cleared_from, line_interior(line).data, 0.0f);
      cleared_from = line_interior(line).row(x_.input);
    }
    std::fill(cleared_from, plane_.row(height_), 0.0f);
  }

  void map_into_plane(const Unary& function, ConstRows pixels, int64_t channels) const {
    for (int64_t line = 0; line < inside_.size(); ++line) {
      kernels_.unary(function, pixels.from(line * x_.input, 0), line_interior(line),
                     {x_.input, channels});
    }
  }

  void expand_into_plane(ConstRows pixels, int64_t channel, int64_t count) const {
    const PackedWeights& weights = *depthwise_.expansion;
    Product product{.a = pixels,
                    .b = weights.panels.from(channel / width_, 0),
                    .depth = weights.depth,
                    .epilogue = {.bias = weights.bias + channel},
                    .upcoming = weights.panels.row(channel / width_ + 1)};
    if (x_.input < kLongLine) {
      product.c = {plane_.row(height_), width_};
      product.extent = {inside_.size() * x_.input, count};
      kernels_.multiply(product);
      map_into_plane(depthwise_.expansion_activation, product.c, count);
      return;
    }
    product.extent = {x_.input, count};
    product.epilogue.activation = depthwise_.expansion_activation;
    for (int64_t line = 0; line < inside_.size(); ++line) {
      product.a = pixels.from(line * x_.input, 0);
      product.c = line_interior(line);
      kernels_.multiply(product);
    }
  }

  const Kernels& kernels_;
  const Depthwise& depthwise_;
  const WindowAxis& x_;
  const WindowAxis& y_;
  int64_t width_;
  int64_t image_;
  Range lines_;
  int64_t height_;
  int64_t top_;   // the input line at the top of the plane
  Range inside_;  // the plane's lines that are not padding
  Scratch scratch_;
  Rows plane_;
};

}  // namespace

double Depthwise::flops() const {
  const double expansion_terms = expansion ? geometry.input_pixels() * expansion->depth : 0;
  return 2.0 * weights.columns * (geometry.output_pixels() * geometry.taps() + expansion_terms);
}

void convolve_depthwise(const Machine& machine, const Depthwise& depthwise, ConstRows input,
                        Rows output) {
  const Geometry& geometry = depthwise.geometry;
  const WindowAxis& y = geometry.y;
  const int64_t width = machine.kernels.panel_width;
  const int64_t channels = depthwise.weights.columns;
  const int64_t threads = machine.pool.threads();

  const int64_t plane_lines =
      std::max(kPlaneSize / (plane_width(geometry.x) * width), 3 * reach(y, 1));
  int64_t bands = divide_up(y.output, (plane_lines - reach(y, 1)) / y.stride + 1);
  if (bands > 1 || y.output >= threads * kLeastLines)
    bands = std::min(y.output, round_up(bands, threads));
  const int64_t all_bands = geometry.batch * bands;
  // A depthwise multiply-add takes about twice the time of one in a matrix product.
  const int64_t wanted = std::min(task_count(machine, 2 * depthwise.flops()), 2 * threads);
  const int64_t channel_blocks =
      all_bands >= threads ? 1 : std::min(divide_up(channels, width), divide_up(wanted, all_bands));

  machine.pool.for_each(all_bands * channel_blocks, [&](int64_t task) {
    const int64_t band = task / channel_blocks;
    Band(machine.kernels, depthwise, band / bands, share(y.output, bands, band % bands))
        .compute(share(channels, channel_blocks, task % channel_blocks, width), input, output);
  });
}

}  // namespace decant::cpu
