#include "decant/backends/cpu/compute/convolution.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// The numbers in one plane. Neighbouring bands overlap, so a small plane repeats much work.
constexpr int64_t kPlaneSize = int64_t{24} << 10;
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
        scratch_(height_ * plane_width(x_) * width_),
        plane_{scratch_.data(), plane_width(x_) * width_} {
    clear_padding();
  }

  // `output` starts at the band's first pixel. `sums` may ask for the sum of each channel.
  void compute(Range channels, ConstRows input, Rows output, float* sums) const {
    const PackedWeights& weights = depthwise_.weights;
    const PackedWeights* expansion = depthwise_.expansion.weights;
    ConstRows pixels = input.from((image_ * y_.input + top_ + inside_.begin) * x_.input, 0);
    const bool narrows = expansion && expansion->arithmetic == Arithmetic::bf16;
    const Scratch pairs(narrows ? inside_.size() * x_.input * expansion->units() : 0);
    if (narrows) {
      const Rows narrow{pairs.data(), expansion->units()};
      kernels_.narrow(pixels, narrow, {inside_.size() * x_.input, expansion->depth});
      pixels = narrow;
    }
    for (int64_t channel = channels.begin; channel < channels.end; channel += width_) {
      const int64_t count = std::min(width_, channels.end - channel);
      for (int64_t line = 0; line < inside_.size(); ++line) {
        fill_line(line, pixels.from(line * x_.input, 0), channel, count);
      }
      kernels_.depthwise({
          .plane = plane_,
          .weights = weights.panels.row(channel / width_),
          .bias = weights.bias + channel,
          .kernel = {y_.kernel, x_.kernel},
          .strides = {y_.stride, x_.stride},
          .dilations = {y_.dilation, x_.dilation},
          .output = output.from(0, channel),
          .output_size = {lines_.size(), x_.output},
          .channels = count,
          .activation = depthwise_.activation,
      });
      if (!sums) continue;
      const Box<float> made{
          output.data + channel, {1, 1, lines_.size() * x_.output}, {0, 0, output.stride}, count};
      kernels_.reduce_box(Reduction::sum, made, 1, sums + channel);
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

  void fill_line(int64_t line, ConstRows pixels, int64_t channel, int64_t count) const {
    const auto& [weights, activation] = depthwise_.expansion;
    const Extent extent{x_.input, count};
    if (!weights) return kernels_.copy(pixels.from(0, channel), line_interior(line), extent);
    // Each line fetches its share of the next panel.
    const int64_t panel = channel / width_;
    const int64_t fetched = weights->panels.stride * line / inside_.size();
    kernels_.multiply({.a = pixels,
                       .b = weights->panels.from(panel, 0),
                       .c = line_interior(line),
                       .extent = extent,
                       .depth = weights->units(),
                       .arithmetic = weights->arithmetic,
                       .epilogue = {.bias = weights->bias + channel, .activation = activation},
                       .upcoming = weights->panels.row(panel + 1) + fetched,
                       .upcoming_parts = inside_.size()});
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
  const int64_t before = expansion.weights ? expansion.weights->depth : 0;
  const int64_t after = projection.weights ? projection.weights->columns : 0;
  return 2.0 * weights.columns *
         (geometry.input_pixels() * before + geometry.output_pixels() * (geometry.taps() + after));
}

void convolve_depthwise(const Machine& machine, const Depthwise& depthwise, const Images& images,
                        float* means) {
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

  const Depthwise::Pointwise& projection = depthwise.projection;
  const auto projecting = [&](ConstRows wide, int64_t first_pixel) {
    return Projection{{wide},
                      *projection.weights,
                      images.output.from(first_pixel, 0),
                      images.addend.from(first_pixel, 0),
                      projection.activation};
  };
  // Where threads share the channels of a small image, its projection must wait for all of them.
  const bool projects_last = projection.weights && channel_blocks > 1;
  const Scratch whole(projects_last ? geometry.output_pixels() * channels : 0);
  const Rows output = projects_last ? Rows{whole.data(), channels} : images.output;
  const Scratch sums(means ? all_bands * channels : 0);

  machine.pool.for_each(all_bands * channel_blocks, [&](int64_t task) {
    const int64_t index = task / channel_blocks;
    const Range lines = share(y.output, bands, index % bands);
    const int64_t first_pixel = (index / bands * y.output + lines.begin) * geometry.x.output;
    const Range own = share(channels, channel_blocks, task % channel_blocks, width);
    const Band band(machine.kernels, depthwise, index / bands, lines);
    if (!projection.weights || projects_last) {
      return band.compute(own, images.input, output.from(first_pixel, 0),
                          means ? sums.data() + index * channels : nullptr);
    }
    const int64_t pixels = lines.size() * geometry.x.output;
    const Scratch wide(pixels * channels);
    band.compute(own, images.input, {wide.data(), channels}, nullptr);
    project_block(machine.kernels, projecting({wide.data(), channels}, first_pixel),
                  {{0, pixels}, {0, projection.weights->columns}});
  });

  if (projects_last) project(machine, projecting(output, 0), geometry.output_pixels());
  for (int64_t image = 0; means && image < geometry.batch; ++image) {
    const Box<float> parts{
        sums.data() + image * bands * channels, {1, 1, bands}, {0, 0, channels}, channels};
    machine.kernels.reduce_box(Reduction::sum, parts, 1.0f / (y.output * geometry.x.output),
                               means + image * channels);
  }
}

}  // namespace decant::cpu
