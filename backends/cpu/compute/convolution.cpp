#include "decant/backends/cpu/compute/convolution.h"

#include <cmath>

#include "decant/backends/cpu/compute/patches.h"
#include "decant/backends/cpu/compute/pooling.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// Patches with the taps inside the channels. Only tiny images come this way, and those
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
  const bool is_narrow = convolution.reads_bf16();
  const int64_t number_size = is_narrow ? 2 : sizeof(float);
  ProductSize size = convolution.size();
  size.depth = convolution.groups[0].units();
  size.gathers_right = convolution.groups[0].compressed.codes != nullptr;
  const bool gathers = !geometry.is_pointwise() || images.gate.data != nullptr;
  size.gathers_left = gathers || convolution.groups[0].arithmetic == Arithmetic::bf16;
  for_each_block(machine, size, [&](int64_t group, const Block& block) {
    const PackedWeights& weights = convolution.groups[group];
    const ConstBytes input{bytes_of(images.input).data + group * channels * number_size,
                           images.input.stride * number_size};
    const PatchGatherer patches(machine.kernels, geometry, input, channels * number_size);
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
                  {{images.input.from(0, group * channels), gathers ? &gather : nullptr},
                   weights,
                   images.output.from(0, first_filter),
                   images.addend.from(0, first_filter),
                   convolution.activation,
                   is_narrow},
                  block);
  });
}

bool prefers_single_taps(const Convolution& convolution) {
  constexpr int64_t kLeastChannels = 32;
  constexpr int64_t kLeastRun = 4;  // a lower tile takes as long
  const Geometry& geometry = convolution.geometry;
  const PackedWeights& weights = convolution.groups[0];
  const bool is_plain = weights.arithmetic == Arithmetic::f32
                            ? !weights.compressed.codes
                            : convolution.reads_bf16() && convolution.channels() % 2 == 0;
  if (!is_plain || convolution.taps_inside || !geometry.is_planar() ||
      convolution.channels() < kLeastChannels) {
    return false;
  }
  const auto share_of_work = [](const WindowAxis& axis, int64_t least) {
    int64_t work = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t outputs = outputs_inside(axis, tap, {0, axis.output}).size();
      if (outputs > 0) work += std::max(outputs, least);
    }
    return static_cast<double>(work) / static_cast<double>(axis.kernel * axis.output);
  };
  return share_of_work(geometry.y, 1) * share_of_work(geometry.x, kLeastRun) < 0.75;
}

void convolve_by_taps(const Machine& machine, const Convolution& convolution,
                      const Images& images) {
  const Kernels& kernels = machine.kernels;
  const Geometry& geometry = convolution.geometry;
  const WindowAxis& x = geometry.x;
  const int64_t width = kernels.panel_width;
  const int64_t units = convolution.groups[0].units() / geometry.taps();

  const ConstRows input{images.input.data,
                        images.input.stride / (convolution.reads_bf16() ? 2 : 1)};

  // `product` is that of one tap and one panel, and starts at the first pixel of all.
  const auto add_tap = [&](const Product& product, int64_t tap, Range pixels) {
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const Geometry::Position at = geometry.output_position(pixel);
      const Range line{at.x, std::min(x.output, at.x + pixels.end - pixel)};
      const Range outputs = outputs_inside(x, tap % x.kernel, line);
      const Geometry::Position source{at.image, 0, tap_position(geometry.y, at.y, tap / x.kernel),
                                      tap_position(x, outputs.begin, tap % x.kernel)};
      if (outputs.size() > 0 && source.y >= 0 && source.y < geometry.y.input) {
        Product part = product;
        part.a = {product.a.row(geometry.input_pixel(source)), product.a.stride * x.stride};
        part.epilogue.addend = part.c = product.c.from(pixel + outputs.begin - at.x, 0);
        part.extent.rows = outputs.size();
        kernels.multiply(part);
      }
      pixel += line.size();
    }
  };
  const ProductSize size{std::ssize(convolution.groups), geometry.output_pixels(),
                         convolution.filters(), units};
  for_each_block(machine, size, [&](int64_t group, const Block& block) {
    const PackedWeights& weights = convolution.groups[group];
    for (int64_t column = block.columns.begin; column < block.columns.end; column += width) {
      const Extent extent{block.rows.size(), std::min(width, block.columns.end - column)};
      const int64_t filter = group * weights.columns + column;
      const Rows out = images.output.from(block.rows.begin, filter);
      kernels.copy({weights.bias + column, 0}, out, extent);
      for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
        add_tap({.a = input.from(0, group * units),
                 .b = weights.panels.from(column / width, tap * units * width),
                 .c = images.output.from(0, filter),
                 .extent = extent,
                 .depth = units,
                 .arithmetic = weights.arithmetic},
                tap, block.rows);
      }
      if (images.addend.data) {
        kernels.binary(Binary::add, {out}, {images.addend.from(block.rows.begin, filter)}, out,
                       extent);
      }
      kernels.unary(convolution.activation, out, out, extent);
    }
  });
}

void convolve_in_runs(const Machine& machine, const Convolution& convolution,
                      const Images& images) {
  const int64_t filters = convolution.filters();
  const int64_t columns = convolution.run_weights->columns;
  const int64_t length = columns / filters;
  Convolution runs{convolution.geometry, {convolution.run_weights, 1}, convolution.activation};
  WindowAxis& x = runs.geometry.x;
  const bool is_dense =
      images.output.stride == filters && (!images.addend.data || images.addend.stride == filters);
  if (is_dense && x.output % length == 0) {
    x.kernel += (length - 1) * x.stride;
    x.stride *= length;
    x.output /= length;
    convolve_directly(machine, runs,
                      {images.input, {images.output.data, columns}, {images.addend.data, columns}});
    // The zeros among the weights turn an infinity into NaN for outputs that do not read it.
    float largest = 0;
    reduce(machine, {Reduction::maximum, 1, runs.geometry.output_pixels() * columns, 1, 1},
           images.output.data, &largest);
    if (!std::isnan(largest)) return;
  }
  convolve_directly(machine, convolution, images);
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
