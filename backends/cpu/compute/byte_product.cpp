#include "decant/backends/cpu/compute/byte_product.h"

#include "decant/backends/cpu/compute/patches.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// The product that gives some pixels of some filters. `left` starts at the first of those pixels.
ByteProduct product_for(const Kernels& kernels, const ByteWeights& weights,
                        const ByteImages& images, ConstRows left, Range rows, Range columns) {
  const Epilogue epilogue{weights.bias, images.addend, images.activation};
  return {.product = {.a = left,
                      .b = weights.panels.from(columns.begin / kernels.panel_width, 0),
                      .c = images.output.from(rows.begin, columns.begin),
                      .extent = {rows.size(), columns.size()},
                      .depth = divide_up(weights.depth, kQuad),
                      .epilogue = epilogue_from(epilogue, rows.begin, columns.begin)},
          .bytes_per_row = weights.depth,
          .left_step = images.step,
          .left_zero_point = images.zero_point,
          .columns = weights.columns,
          .first_column = columns.begin,
          .quantization = images.quantization,
          .addend = images.byte_addend.from(rows.begin, columns.begin),
          .result = images.byte_output.from(rows.begin, columns.begin)};
}

}  // namespace

// Integer sums would not stay exact on their way through the result, so the depth is never cut.
void convolve_bytes(const Machine& machine, const Geometry& geometry, const ByteWeights& weights,
                    const ByteImages& images) {
  const Kernels& kernels = machine.kernels;
  const int64_t units = divide_up(weights.depth, kQuad);
  const bool gathers = !geometry.is_pointwise() || weights.depth % kQuad != 0 ||
                       images.input.stride % kQuad != 0 ||
                       reinterpret_cast<uintptr_t>(images.input.data) % kQuad != 0;
  const PatchGatherer patches(kernels, geometry, images.input, weights.depth / geometry.taps(),
                              images.zero_point);

  const ProductSize size{1, geometry.output_pixels(), weights.filters, units, gathers};
  for_each_block(machine, size, [&](int64_t, const Block& block) {
    const auto& [rows, columns, next_columns] = block;
    const int64_t stride = gathered_stride(units);
    const Scratch scratch(rows.size() * (gathers ? stride + 1 : 1));
    ConstRows left{reinterpret_cast<const float*>(images.input.row(rows.begin)),
                   images.input.stride / kQuad};
    if (gathers) {
      const Rows gathered{scratch.data(), stride};
      patches(rows, {0, weights.depth}, bytes_of(gathered));
      left = gathered;
    }
    auto* row_sums =
        reinterpret_cast<int32_t*>(scratch.data() + (gathers ? rows.size() * stride : 0));
    if (weights.columns.zero_points) {
      kernels.sum_bytes(bytes_of(left), {rows.size(), weights.depth}, row_sums);
    }
    ByteProduct bytes = product_for(kernels, weights, images, left, rows, columns);
    bytes.row_sums = row_sums;
    if (next_columns.size() > 0) {
      bytes.product.upcoming = weights.panels.row(next_columns.begin / kernels.panel_width);
    }
    kernels.multiply_bytes(bytes);
  });
}

// For each line of the output, the input lines that it reads are interleaved four at a time, so
// that one product of quads covers four taps that lie above each other.
void convolve_bytes_depthwise(const Machine& machine, const Geometry& geometry,
                              const ByteWeights& weights, const ByteImages& images) {
  const WindowAxis& x = geometry.x;
  const WindowAxis& y = geometry.y;
  const int64_t channels = weights.filters;
  const int64_t layers = divide_up(y.kernel, kQuad);
  const int64_t line_size = x.input * channels;
  const int64_t padded_width =
      x.pad_begin + std::max(x.input, tap_position(x, x.output - 1, x.kernel - 1) + 1);
  const int64_t layer_size = padded_width * channels;

  const auto convolve_lines = [&](Range lines) {
    const Scratch offsets(2 * x.kernel * layers);
    auto* taps = reinterpret_cast<int64_t*>(offsets.data());
    for (int64_t step = 0; step < x.kernel * layers; ++step) {
      taps[step] = step % layers * layer_size + step / layers * x.dilation * channels;
    }
    const Scratch blank(divide_up(line_size, kQuad));
    auto* padding = reinterpret_cast<uint8_t*>(blank.data());
    std::fill_n(padding, line_size, images.zero_point);
    const Scratch scratch(layers * layer_size + machine.kernels.panel_width);
    const Bytes quads = bytes_of(Rows{scratch.data(), layer_size});
    const int64_t margin = x.pad_begin * channels * kQuad;
    for (int64_t layer = 0; layer < layers; ++layer) {
      std::fill_n(quads.row(layer), margin, images.zero_point);
      std::fill(quads.row(layer) + margin + line_size * kQuad, quads.row(layer + 1),
                images.zero_point);
    }

    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const auto source = [&](int64_t tap) -> const uint8_t* {
        const int64_t at = tap_position(y, line % y.output, tap);
        if (tap >= y.kernel || at < 0 || at >= y.input) return padding;
        return images.input.data + (line / y.output * y.input + at) * line_size;
      };
      for (int64_t tap = 0; tap < y.kernel; tap += kQuad) {
        const uint8_t* rows[] = {source(tap), source(tap + 1), source(tap + 2), source(tap + 3)};
        machine.kernels.interleave(rows, line_size, quads.row(tap / kQuad) + margin);
      }
      ByteProduct bytes =
          product_for(machine.kernels, weights, images, {scratch.data(), x.stride * channels},
                      {line * x.output, (line + 1) * x.output}, {0, channels});
      bytes.taps = taps;
      machine.kernels.multiply_bytes(bytes);
    }
  };
  machine.pool.for_ranges(geometry.batch * y.output, layers * layer_size, convolve_lines);
}

}  // namespace decant::cpu
