// Convolutions of channels-last images, which are matrices with a row per pixel.
#pragma once

#include <span>

#include "decant/backends/cpu/compute/geometry.h"
#include "decant/backends/cpu/compute/product.h"

namespace decant::cpu {

struct Images {
  ConstRows input;
  Rows output;
  ConstRows addend;  // optional; added before the activation
  ConstRows gate;    // optional, for pointwise convolutions: a row of input factors per image
};

// Each group's weights have a column per filter, and a row per tap and channel. Patches are
// gathered fastest with the taps as the outer of those two, but Winograd's method needs them
// inside.
struct Convolution {
  Geometry geometry;
  std::span<const PackedWeights> groups;
  Unary activation;
  bool taps_inside = false;
  // For Winograd's method: the same groups, or narrow ones joined to fill a tile. The zeros
  // between those are harmless, because that method leaves what is not finite to the direct one.
  std::span<const PackedWeights> winograd_groups;
  // For few filters: those of several neighbouring outputs side by side, in a window that is wide
  // enough for all of them.
  const PackedWeights* run_weights = nullptr;

  int64_t channels() const { return groups[0].depth / geometry.taps(); }
  int64_t filters() const { return groups[0].columns; }
  ProductSize size() const;
  // Where patches overlap, the input is rounded to bf16 beforehand, so that each number is once.
  // Its strides then count those narrow numbers.
  bool reads_bf16() const {
    return groups[0].arithmetic == Arithmetic::bf16 &&
           geometry.taps() * geometry.output_pixels() > geometry.input_pixels();
  }
};

// As a product of the weights with the input's patches. The addend may be the output.
void convolve_directly(const Machine& machine, const Convolution& convolution,
                       const Images& images);

// Whether so many taps fall on the padding, as those of wide dilations do, that it pays to leave
// them out by multiplying tap by tap.
bool prefers_single_taps(const Convolution& convolution);
void convolve_by_taps(const Machine& machine, const Convolution& convolution, const Images& images);

// Directly, with `run_weights` where the runs fill the lines.
void convolve_in_runs(const Machine& machine, const Convolution& convolution, const Images& images);

// Whether Winograd's method applies, and is expected to be faster than a `direct` product.
// `joined` groups of these sizes would be computed as one.
bool prefers_winograd(const Kernels& kernels, const Geometry& geometry, int64_t channels,
                      int64_t filters, int64_t joined, Arithmetic direct = Arithmetic::f32);
void convolve_by_winograd(const Machine& machine, const Convolution& convolution,
                          const Images& images);

// A planar convolution with one filter per channel, whose weights have a row per tap, between two
// optional pointwise ones. The wide images between the three never leave the cache.
struct Depthwise {
  struct Pointwise {
    const PackedWeights* weights = nullptr;
    Unary activation;
  };

  Geometry geometry;
  PackedWeights weights;
  Unary activation;
  Pointwise expansion;   // its weights are not compressed
  Pointwise projection;  // only this takes an addend

  double flops() const;
};

// If there is no projection, `means` may ask for the mean of each image's channels too.
void convolve_depthwise(const Machine& machine, const Depthwise& depthwise, const Images& images,
                        float* means);

// The second half of a transposed convolution. `contributions` has, for each input pixel, a row
// with the filters of every tap; each output pixel sums those that land on it.
void sum_contributions(const Machine& machine, const Geometry& geometry, int64_t filters,
                       ConstRows contributions, const Epilogue& epilogue, Rows output);

}  // namespace decant::cpu
