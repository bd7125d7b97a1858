#pragma once

#include "decant/ir/ops/common_attrs.h"

// Ops that move blocks of elements. Axes may count from the back.

namespace decant {

enum class PadMode { constant, edge, reflect, symmetric };

namespace attr {
inline constexpr Attr<PadMode> pad_mode{"pad_mode", "constant edge reflect symmetric"};
}  // namespace attr

namespace ops {
/// (data, order). Output axis i is input axis order[i]; an empty order reverses the axes.
extern const OpDef& Transpose;
/// (parts...), along `axis`.
extern const OpDef& Concat;
/// (data, axis, lengths). One output per length; one length may be -1 for the rest.
extern const OpDef& VariadicSplit;
/// (data, starts, stops, steps, axes?). Negative bounds count from the back, and outlying ones
/// are clamped.
extern const OpDef& Slice;
/// (data, pads_begin, pads_end, value?), with one pad per axis. A negative pad crops.
extern const OpDef& Pad;
/// (data, repeats). The shorter of the shape and the repeats is extended with leading ones.
extern const OpDef& Tile;
}  // namespace ops

/// The elements that a Slice takes from one axis: first, first + step, ...
struct SliceRange {
  Dim first;
  Dim count;
};
SliceRange resolve_slice(const Dim& size, const Dim& start, const Dim& stop, int64_t step);

}  // namespace decant
