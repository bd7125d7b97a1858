#include "decant/backends/cpu/compute/pooling.h"

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// The inputs that one output reads along one axis.
struct Reach {
  Reach(PoolKind kind, const WindowAxis& axis, int64_t output) {
    const Range taps = taps_inside(axis, output);
    first = tap_position(axis, output, taps.begin);
    count = taps.size();
    divisor = kind == PoolKind::maximum ? 1 : count;
    if (kind != PoolKind::mean_with_padding) return;
    const Range padded{-axis.pad_begin, axis.input + axis.pad_end};
    divisor =
        steps_within(tap_position(axis, output, 0), axis.dilation, padded, {0, axis.kernel}).size();
  }

  int64_t first;
  int64_t count;
  int64_t divisor;
};

// The pieces do not depend on the threads, so neither does the result.
void reduce_all(const Machine& machine, const AxisReduction& reduction, const float* input,
                float* output) {
  constexpr int64_t kPiece = 8192;
  const int64_t pieces = divide_up(reduction.length, kPiece);
  const Scratch results(pieces);
  machine.pool.for_ranges(pieces, kPiece, [&](Range own) {
    for (int64_t piece = own.begin; piece < own.end; ++piece) {
      const int64_t size = std::min(kPiece, reduction.length - piece * kPiece);
      machine.kernels.reduce_rows(reduction.kind, {input + piece * kPiece}, {1, size}, 1,
                                  results.data() + piece);
    }
  });
  machine.kernels.reduce_rows(reduction.kind, {results.data()}, {1, pieces}, reduction.scale,
                              output);
}

// Calls `reduce(box, divisor, out)` for each output pixel.
template <typename T, typename Reduce>
void for_each_window(const Machine& machine, PoolKind kind, const Geometry& geometry,
                     int64_t channels, Strided<const T> input, Strided<T> output,
                     const Reduce& reduce) {
  const int64_t line_stride = geometry.x.input * input.stride;
  const auto pool_run = [&](const Geometry::Position& start, int64_t count, Strided<T> out) {
    const Reach z(kind, geometry.z, start.z);
    const Reach y(kind, geometry.y, start.y);
    for (int64_t index = 0; index < count; ++index) {
      const Reach x(kind, geometry.x, start.x + index);
      const Box<T> box{
          .data = input.row(geometry.input_pixel({start.image, z.first, y.first, x.first})),
          .sizes = {z.count, y.count, x.count},
          .strides = {geometry.z.dilation * geometry.y.input * line_stride,
                      geometry.y.dilation * line_stride, geometry.x.dilation * input.stride},
          .columns = channels};
      reduce(box, z.divisor * y.divisor * x.divisor, out.row(index));
    }
  };
  machine.pool.for_ranges(geometry.output_pixels(), channels * geometry.taps(), [&](Range pixels) {
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const Geometry::Position start = geometry.output_position(pixel);
      const int64_t count = std::min(geometry.x.output - start.x, pixels.end - pixel);
      pool_run(start, count, output.from(pixel, 0));
      pixel += count;
    }
  });
}

}  // namespace

void pool(const Machine& machine, PoolKind kind, const Geometry& geometry, int64_t channels,
          ConstRows input, Rows output) {
  const Reduction reduction = kind == PoolKind::maximum ? Reduction::maximum : Reduction::sum;
  for_each_window(machine, kind, geometry, channels, input, output,
                  [&](const Box<float>& box, int64_t divisor, float* out) {
                    machine.kernels.reduce_box(reduction, box, 1.0f / divisor, out);
                  });
}

void pool_largest_bytes(const Machine& machine, const Geometry& geometry, int64_t channels,
                        ConstBytes input, Bytes output) {
  for_each_window(machine, PoolKind::maximum, geometry, channels, input, output,
                  [&](const Box<uint8_t>& box, int64_t, uint8_t* out) {
                    machine.kernels.largest_bytes(box, out);
                  });
}

void reduce(const Machine& machine, const AxisReduction& reduction, const float* input,
            float* output) {
  const int64_t length = reduction.length;
  const int64_t inner = reduction.inner;
  if (inner == 1 && reduction.outer == 1) return reduce_all(machine, reduction, input, output);
  if (inner == 1) {
    machine.pool.for_ranges(reduction.outer, length, [&](Range rows) {
      machine.kernels.reduce_rows(reduction.kind, {input + rows.begin * length, length},
                                  {rows.size(), length}, reduction.scale, output + rows.begin);
    });
    return;
  }
  const int64_t strip = 4 * machine.kernels.lanes;
  const int64_t strips = divide_up(inner, strip);
  machine.pool.for_ranges(reduction.outer * strips, length * strip, [&](Range range) {
    for (int64_t index = range.begin; index < range.end; ++index) {
      const int64_t outer = index / strips;
      const int64_t column = index % strips * strip;
      const Box<float> box{.data = input + outer * length * inner + column,
                           .sizes = {1, 1, length},
                           .strides = {0, 0, inner},
                           .columns = std::min(strip, inner - column)};
      machine.kernels.reduce_box(reduction.kind, box, reduction.scale,
                                 output + outer * inner + column);
    }
  });
}

}  // namespace decant::cpu
