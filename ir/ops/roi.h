#pragma once

// Ops that pool each of some boxes of an image into a grid of bins.

#include "decant/ir/op.h"

namespace decant {

enum class RoiPooling { avg, max };
/// A box's corner c lies at c * scale, at c * scale - 0.5, or at (c + 0.5) * scale - 0.5.
enum class RoiAlignment { asymmetric, half_pixel_for_nn, half_pixel };
enum class Binning { whole_pixels, bilinear };

namespace attr {
inline constexpr Attr<Binning> binning{"method", "max bilinear"};
inline constexpr Attr<int64_t> pooled_h{"pooled_h"};
inline constexpr Attr<int64_t> pooled_w{"pooled_w"};
inline constexpr Attr<int64_t> sampling_ratio{"sampling_ratio"};
inline constexpr Attr<double> spatial_scale{"spatial_scale"};
inline constexpr Attr<RoiPooling> roi_pooling{"mode", "avg max"};
inline constexpr Attr<RoiAlignment> aligned_mode{"aligned_mode",
                                                 "asymmetric half_pixel_for_nn half_pixel"};
}  // namespace attr

namespace ops {
/// (data [N, C, H, W], boxes [R, 4] as x1 y1 x2 y2, batch indices [R]) -> [R, C, pooled_h,
/// pooled_w]
extern const OpDef& ROIAlign;
/// Our own: ONNX's RoiAlign in `max` mode, which takes the largest of the four weighted pixels
/// around each sample, where ROIAlign takes their sum.
extern const OpDef& ROIAlignLargestTerm;

/// ROIAlign, averaging, for boxes [R, 5] as centre x, centre y, width, height and angle.
extern const OpDef& ROIAlignRotated;

/// (data [N, C, H, W], boxes [R, 5] as batch index x1 y1 x2 y2) -> [R, C, pooled_h, pooled_w]: the
/// largest pixel of each bin, and 0 for an empty one. With the method `bilinear`, the boxes are
/// fractions of the image and each bin is one sample.
extern const OpDef& ROIPooling;
/// The same inputs -> [R, output_dim, group_size, group_size], where each part of a box reads
/// channels of its own.
extern const OpDef& PSROIPooling;
}  // namespace ops

}  // namespace decant
