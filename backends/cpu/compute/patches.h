#pragma once

#include "decant/backends/cpu/compute/geometry.h"
#include "decant/backends/cpu/kernels/kernels.h"

namespace decant::cpu {

// Writes blocks of the matrix that has a row per output pixel, with all that the pixel reads: tap
// after tap, and within each the channels. It counts in bytes, so elements may have any type.
class PatchGatherer {
 public:
  // `padding` is the byte that lies all around the images.
  PatchGatherer(const Kernels& kernels, const Geometry& geometry, ConstBytes input,
                int64_t pixel_size, uint8_t padding = 0);

  void operator()(Range pixels, Range depth, Bytes out) const;
  // The same with `depth` in units of 32 bits. Zeros fill the last one up.
  void operator()(Range pixels, Range depth, Rows out) const;

 private:
  void gather_line(ConstBytes line, Range outputs, Range part, Bytes out) const;
  void gather_taps(ConstBytes line, Range outputs, Range part, Bytes out) const;
  void pad(Bytes out, Extent extent) const;

  const Kernels& kernels_;
  const Geometry& geometry_;
  ConstBytes input_;
  int64_t pixel_size_;
  uint8_t padding_;
  Range unpadded_;  // the outputs of a line whose taps all fall on the input
};

}  // namespace decant::cpu
