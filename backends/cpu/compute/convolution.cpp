#include "decant/backends/cpu/compute/convolution.h"

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

void fill_with_zeros(Rows rows, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    std::fill_n(rows.row(row), extent.columns, 0.0f);
  }
}

// Writes blocks of the matrix that has a row per output pixel, with all that the pixel reads.
class PatchGatherer {
 public:
  PatchGatherer(const Kernels& kernels, const Geometry& geometry, ConstRows input, int64_t channels)
      : kernels_(kernels), geometry_(geometry), input_(input), channels_(channels) {}

  void operator()(Range pixels, Range depth, Rows out) const {
    const WindowAxis& y = geometry_.y;
    const WindowAxis& z = geometry_.z;
    const int64_t line_depth = geometry_.x.kernel * channels_;
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const Geometry::Position at = geometry_.output_position(pixel);
      const Range outputs{at.x, std::min(geometry_.x.output, at.x + pixels.end - pixel)};
      for (int64_t line = depth.begin / line_depth; line * line_depth < depth.end; ++line) {
        const Range part = overlap(depth, line * line_depth, line_depth);
        const Rows target =
            out.from(pixel - pixels.begin, line * line_depth + part.begin - depth.begin);
        const Geometry::Position source{at.image, tap_position(z, at.z, line / y.kernel),
                                        tap_position(y, at.y, line % y.kernel), 0};
        if (source.z < 0 || source.z >= z.input || source.y < 0 || source.y >= y.input) {
          fill_with_zeros(target, {outputs.size(), part.size()});
        } else {
          gather_line(input_.from(geometry_.input_pixel(source), 0), outputs, part, target);
        }
      }
      pixel += outputs.size();
    }
  }

 private:
  // The part of `range` within [start, start + size), counted from `start`.
  static Range overlap(Range range, int64_t start, int64_t size) {
    return {std::max<int64_t>(range.begin - start, 0), std::min(range.end - start, size)};
  }

  // The outputs for which a tap falls on the input.
  Range outputs_inside(int64_t tap, Range outputs) const {
    const WindowAxis& x = geometry_.x;
    return steps_within(tap_position(x, 0, tap), x.stride, {0, x.input}, outputs);
  }

  // Gathers `part` of one line of taps. Where those are neighbours in memory, one copy moves them
  // all, which matters when there are few channels.
  void gather_line(ConstRows line, Range outputs, Range part, Rows out) const {
    const WindowAxis& x = geometry_.x;
    const Range whole = outputs_inside(x.kernel - 1, outputs_inside(0, outputs));
    if (x.dilation != 1 || line.stride != channels_ || whole.size() == 0) {
      return gather_taps(line, outputs, part, out);
    }
    gather_taps(line, {outputs.begin, whole.begin}, part, out);
    kernels_.copy({line.row(tap_position(x, whole.begin, 0)) + part.begin, line.stride * x.stride},
                  out.from(whole.begin - outputs.begin, 0), {whole.size(), part.size()});
    gather_taps(line, {whole.end, outputs.end}, part, out.from(whole.end - outputs.begin, 0));
  }

  void gather_taps(ConstRows line, Range outputs, Range part, Rows out) const {
    if (outputs.size() == 0) return;
    const WindowAxis& x = geometry_.x;
    for (int64_t tap = part.begin / channels_; tap * channels_ < part.end; ++tap) {
      const Range channels = overlap(part, tap * channels_, channels_);
      const Range inside = outputs_inside(tap, outputs);
      const Rows target = out.from(0, tap * channels_ + channels.begin - part.begin);
      fill_with_zeros(target, {inside.begin - outputs.begin, channels.size()});
      kernels_.copy(
          {line.row(tap_position(x, inside.begin, tap)) + channels.begin, line.stride * x.stride},
          target.from(inside.begin - outputs.begin, 0), {inside.size(), channels.size()});
      fill_with_zeros(target.from(inside.end - outputs.begin, 0),
                      {outputs.end - inside.end, channels.size()});
    }
  }

  const Kernels& kernels_;
  const Geometry& geometry_;
  ConstRows input_;
  int64_t channels_;
};

// The same patches with the taps inside the channels. Only tiny images come this way, and those
// that hold an infinity or a NaN.
void gather_interleaved(const PatchGatherer& gatherer, int64_t taps, int64_t channels, Range pixels,
                        Range depth, Rows out) {
  const Scratch scratch(pixels.size() * (depth.size() / taps + 1));
  for (int64_t first = depth.begin; first < std::min(depth.end, depth.begin + taps); ++first) {
    const int64_t count = divide_up(depth.end - first, taps);
    const int64_t start = first % taps * channels + first / taps;
    const Rows of_tap{scratch.data(), count};
    gatherer(pixels, {start, start + count}, of_tap);
    for (int64_t pixel = 0; pixel < pixels.size(); ++pixel) {
      for (int64_t channel = 0; channel < count; ++channel) {
        out.row(pixel)[first - depth.begin + channel * taps] = of_tap.row(pixel)[channel];
      }
    }
  }
}

void gather_gated(const Kernels& kernels, const Images& images, int64_t pixels_per_image,
                  Range pixels, Range channels, Rows out) {
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t image = pixel / pixels_per_image;
    const int64_t count = std::min(pixels.end, (image + 1) * pixels_per_image) - pixel;
    kernels.binary(Binary::multiply, {images.input.from(pixel, channels.begin)},
                   {{images.gate.row(image) + channels.begin, 0}},
                   out.from(pixel - pixels.begin, 0), {count, channels.size()});
    pixel += count;
  }
}

// Calls `visit(tap, input)` for each input of a transposed convolution that reaches `output`.
template <typename Visitor>
void for_each_source(const WindowAxis& axis, int64_t output, const Visitor& visit) {
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t distance = output + axis.pad_begin - tap * axis.dilation;
    if (distance < 0) return;
    if (distance % axis.stride == 0 && distance / axis.stride < axis.input) {
      visit(tap, distance / axis.stride);
    }
  }
}

}  // namespace

ProductSize Convolution::size() const {
  return {.batch = std::ssize(groups),
          .rows = geometry.output_pixels(),
          .columns = filters(),
          .depth = groups[0].depth};
}

void convolve_directly(const Machine& machine, const Convolution& convolution,
                       const Images& images) {
  const Geometry& geometry = convolution.geometry;
  const int64_t channels = convolution.channels();
  ProductSize size = convolution.size();
  size.gathers_right = convolution.groups[0].compressed.codes != nullptr;
  const bool gathers = !geometry.is_pointwise() || images.gate.data != nullptr;
  size.gathers_left = gathers || convolution.groups[0].arithmetic != Arithmetic::f32;
  for_each_block(machine, size, [&](int64_t group, const Block& block) {
    const PackedWeights& weights = convolution.groups[group];
    const ConstRows input = images.input.from(0, group * channels);
    const PatchGatherer patches(machine.kernels, geometry, input, channels);
    const auto gather_rows = [&](Range pixels, Range depth, Rows out) {
      if (images.gate.data) {
        gather_gated(machine.kernels, images, size.rows / geometry.batch, pixels, depth, out);
      } else if (convolution.taps_inside) {
        gather_interleaved(patches, geometry.taps(), channels, pixels, depth, out);
      } else {
        patches(pixels, depth, out);
      }
    };
    const Factor::Gather gather = gather_rows;
    const int64_t first_filter = group * weights.columns;
    project_block(machine.kernels,
                  {{input, gathers ? &gather : nullptr},
                   weights,
                   images.output.from(0, first_filter),
                   images.addend.from(0, first_filter),
                   convolution.activation},
                  block);
  });
}

void sum_contributions(const Machine& machine, const Geometry& geometry, int64_t filters,
                       ConstRows contributions, const Epilogue& epilogue, Rows output) {
  const Kernels& kernels = machine.kernels;
  const WindowAxis& x = geometry.x;
  // One tap adds a line of inputs to every stride-th pixel of a line of outputs.
  const auto add_line = [&](ConstRows line, Range outputs, Rows out) {
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const Range inputs = steps_within(tap_position(x, 0, tap), x.stride, outputs, {0, x.input});
      const Rows sums{out.row(tap_position(x, inputs.begin, tap) - outputs.begin),
                      out.stride * x.stride};
      kernels.binary(Binary::add, {sums}, {line.from(inputs.begin, tap * filters)}, sums,
                     {inputs.size(), filters});
    }
  };
  machine.pool.for_ranges(geometry.output_pixels(), filters, [&](Range pixels) {
    constexpr int64_t kLongestRun = 128;
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const Geometry::Position at = geometry.output_position(pixel);
      const Extent run{std::min({x.output - at.x, pixels.end - pixel, kLongestRun}), filters};
      const Rows out = output.from(pixel, 0);
      kernels.copy({epilogue.bias, 0}, out, run);
      for_each_source(geometry.z, at.z, [&](int64_t tap_z, int64_t z) {
        for_each_source(geometry.y, at.y, [&](int64_t tap_y, int64_t y) {
          const int64_t first_tap = (tap_z * geometry.y.kernel + tap_y) * x.kernel;
          add_line(
              contributions.from(geometry.input_pixel({at.image, z, y, 0}), first_tap * filters),
              {at.x, at.x + run.rows}, out);
        });
      });
      if (epilogue.addend.data) {
        kernels.binary(Binary::add, {out}, {epilogue.addend.from(pixel, 0)}, out, run);
      }
      kernels.unary(epilogue.activation, out, out, run);
      pixel += run.rows;
    }
  });
}

}  // namespace decant::cpu
