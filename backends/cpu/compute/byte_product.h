// Convolutions of quantized images with quantized weights. A matrix product is a pointwise one.
#pragma once

#include "decant/backends/cpu/compute/geometry.h"
#include "decant/backends/cpu/compute/product.h"

namespace decant::cpu {

struct ByteWeights {
  int64_t depth = 0;
  int64_t filters = 0;
  ConstRows panels;  // of quads, with zeros after the last row
  ByteColumns columns;
  const float* bias = nullptr;
};

// Each of the input's bytes stands for (byte - zero point) * step.
struct ByteImages {
  ConstBytes input;
  int32_t zero_point = 0;
  float step = 1;
  // The result is floats,
  Rows output;
  ConstRows addend;
  Unary activation;
  // or with a quantization, bytes.
  const Quantization* quantization = nullptr;
  Bytes byte_output;
  ConstBytes byte_addend;
};

// An addend may be the output.
void convolve_bytes(const Machine& machine, const Geometry& geometry, const ByteWeights& weights,
                    const ByteImages& images);

// A planar convolution with one filter per channel, whose weights have no zero points. Each column
// of the window fills whole quads. The input has no gaps between its pixels.
void convolve_bytes_depthwise(const Machine& machine, const Geometry& geometry,
                              const ByteWeights& weights, const ByteImages& images);

}  // namespace decant::cpu
