#pragma once

// Ops that read an image between its pixels, at places that another input gives.

#include "decant/ir/op.h"

namespace decant {

enum class SampleMode { bilinear, bicubic, nearest };
enum class SamplePadding { zeros, border, reflection };

namespace attr {
inline constexpr Attr<bool> align_corners{"align_corners"};
inline constexpr Attr<SampleMode> sample_mode{"mode", "bilinear bicubic nearest"};
inline constexpr Attr<SamplePadding> padding_mode{"padding_mode", "zeros border reflection"};

inline constexpr Attr<int64_t> group{"group"};
inline constexpr Attr<int64_t> deformable_group{"deformable_group"};
inline constexpr Attr<bool> bilinear_interpolation_pad{"bilinear_interpolation_pad"};
}  // namespace attr

namespace ops {
/// (data [N, C, H, W], grid [N, h, w, 2]) -> [N, C, h, w]. The grid holds (x, y) in [-1, 1].
extern const OpDef& GridSample;
/// Our own: GridSample with any number of spatial axes.
extern const OpDef& GridSampleND;

/// (data [N, C, H, W], offsets [N, deformable_group * taps * 2, h, w] as (y, x), weights
/// [O, C / group, kernel...], mask [N, deformable_group * taps, h, w]?). Beyond the image lie
/// zeros. Without `bilinear_interpolation_pad`, a place beyond the image is not blended with its
/// edge.
extern const OpDef& DeformableConvolution;
}  // namespace ops

}  // namespace decant
