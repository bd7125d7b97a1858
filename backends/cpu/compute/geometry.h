#pragma once

#include <algorithm>
#include <vector>

#include "decant/backends/cpu/system/range.h"
#include "decant/ir/ops/window.h"

namespace decant::cpu {

// A window that slides over a batch of channels-last images, always in three dimensions.
struct Geometry {
  // Missing axes come first, and have size 1.
  Geometry(int64_t batch, const std::vector<WindowAxis>& axes)
      : batch(batch), z(from_back(axes, 3)), y(from_back(axes, 2)), x(from_back(axes, 1)) {}

  int64_t input_pixels() const { return batch * z.input * y.input * x.input; }
  int64_t output_pixels() const { return batch * z.output * y.output * x.output; }
  int64_t taps() const { return z.kernel * y.kernel * x.kernel; }

  // Whether each output pixel reads just the input pixel at its own place.
  bool is_pointwise() const { return is_identity(z) && is_identity(y) && is_identity(x); }
  bool is_planar() const { return is_identity(z) && z.input == 1; }

  struct Position {
    int64_t image;
    int64_t z;
    int64_t y;
    int64_t x;
  };

  Position output_position(int64_t pixel) const {
    const int64_t line = pixel / x.output;
    return {line / y.output / z.output, line / y.output % z.output, line % y.output,
            pixel % x.output};
  }

  int64_t input_pixel(const Position& at) const {
    return ((at.image * z.input + at.z) * y.input + at.y) * x.input + at.x;
  }

  int64_t batch;
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;

 private:
  static WindowAxis from_back(const std::vector<WindowAxis>& axes, size_t place) {
    return place <= axes.size() ? axes[axes.size() - place] : WindowAxis{1, 1, 1, 1, 1, 0, 0};
  }

  static bool is_identity(const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  }
};

// Where one tap of one output reads. It may be in the padding.
inline int64_t tap_position(const WindowAxis& axis, int64_t output, int64_t tap) {
  return output * axis.stride - axis.pad_begin + tap * axis.dilation;
}

// The indices i within `candidates` for which first + i * step lies within `bounds`.
inline Range steps_within(int64_t first, int64_t step, Range bounds, Range candidates) {
  const auto first_reaching = [&](int64_t bound) {
    return std::clamp(divide_up(std::max<int64_t>(0, bound - first), step), candidates.begin,
                      candidates.end);
  };
  return {first_reaching(bounds.begin), first_reaching(bounds.end)};
}

// The outputs among `candidates` for which a tap falls on the input.
inline Range outputs_inside(const WindowAxis& axis, int64_t tap, Range candidates) {
  return steps_within(tap_position(axis, 0, tap), axis.stride, {0, axis.input}, candidates);
}

// The taps of one output that fall on the input.
inline Range taps_inside(const WindowAxis& axis, int64_t output) {
  return steps_within(tap_position(axis, output, 0), axis.dilation, {0, axis.input},
                      {0, axis.kernel});
}

}  // namespace decant::cpu
