#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// The sums of neighbouring outputs, for one vector of channels.
struct Run {
  Vector sums[kDepthwiseRun];
};

// Adds one row of a filter whose width and stride are known, loading each input once.
template <int kWidth, int kStride>
struct FixedRow {
  HWY_INLINE void operator()(const float* pixels, const float* weights, Run& run) const {
    Vector taps[kWidth];
    DECANT_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      taps[tap] = load(weights + tap * kPanelWidth);
    }
    DECANT_UNROLL
    for (int x = 0; x < (kDepthwiseRun - 1) * kStride + kWidth; ++x) {
      const Vector pixel = load(pixels + x * kPanelWidth);
      DECANT_UNROLL
      for (int output = 0; output < kDepthwiseRun; ++output) {
        const int tap = x - output * kStride;
        if (tap < 0 || tap >= kWidth) continue;
        add_product(run.sums[output], pixel, taps[tap]);
      }
    }
  }
};

struct AnyRow {
  HWY_INLINE void operator()(const float* pixels, const float* weights, Run& run) const {
    for (int64_t tap = 0; tap < width; ++tap) {
      const Vector weight = load(weights + tap * kPanelWidth);
      DECANT_UNROLL
      for (int output = 0; output < kDepthwiseRun; ++output) {
        const Vector pixel = load(pixels + (output * stride + tap * dilation) * kPanelWidth);
        run.sums[output] = hn::MulAdd(pixel, weight, run.sums[output]);
      }
    }
  }

  int64_t width;
  int64_t stride;
  int64_t dilation;
};

template <typename AddRow>
HWY_NOINLINE HWY_FLATTEN void convolve(const DepthwiseBlock& arguments, AddRow add_row) {
  const DepthwiseBlock block = arguments;  // a copy, which the stores cannot alias
  const Bounds bounds(block.activation);
  const int64_t width = block.output_size.x;
  for (int64_t y = 0; y < block.output_size.y; ++y) {
    const Rows row = block.output.from(y * width, 0);
    for (int64_t x = 0; x < width; x += kDepthwiseRun) {
      const float* corner =
          block.plane.row(y * block.strides.y) + x * block.strides.x * kPanelWidth;
      for (int64_t channel = 0; channel < block.channels; channel += kLanes) {
        Run run;
        std::fill_n(run.sums, kDepthwiseRun, splat(0));
        _Pragma("GCC unroll 1") for (int64_t tap = 0; tap < block.kernel.y; ++tap) {
          add_row(corner + tap * block.dilations.y * block.plane.stride + channel,
                  block.weights + tap * block.kernel.x * kPanelWidth + channel, run);
        }
        const Vector bias = load(block.bias + channel);
        const Rows out = row.from(x, channel);
        const auto finish = [&](int64_t outputs, int64_t channels) {
          DECANT_UNROLL
          for (int output = 0; output < kDepthwiseRun; ++output) {
            if (output >= outputs) continue;
            store(bounds.apply(run.sums[output] + bias), out.row(output), channels);
          }
        };
        if (HWY_LIKELY(x + kDepthwiseRun <= width && channel + kLanes <= block.channels)) {
          finish(kDepthwiseRun, kLanes);
        } else {
          finish(width - x, block.channels - channel);
        }
      }
    }
  }
  if (bounds.suffice) return;
  unary(block.activation, block.output, block.output,
        {block.output_size.y * width, block.channels});
}

}  // namespace

void depthwise(const DepthwiseBlock& block) {
  const auto is = [&](int64_t width, int64_t stride) {
    return block.kernel.x == width && block.strides.x == stride && block.dilations.x == 1;
  };
  if (is(3, 1)) return convolve(block, FixedRow<3, 1>());
  if (is(3, 2)) return convolve(block, FixedRow<3, 2>());
  if (is(5, 1)) return convolve(block, FixedRow<5, 1>());
  if (is(5, 2)) return convolve(block, FixedRow<5, 2>());
  if (is(7, 1)) return convolve(block, FixedRow<7, 1>());
  convolve(block, AnyRow{block.kernel.x, block.strides.x, block.dilations.x});
}

}  // namespace decant::cpu::DECANT_ISA
