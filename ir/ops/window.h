#pragma once

#include "decant/ir/ops/common_attrs.h"

// The geometry that every convolution, deconvolution and pool shares. Data is channels-first,
// with 1 to 3 spatial axes.

namespace decant {

enum class AutoPad { explicit_pads, same_upper, same_lower, valid };

/// `ceil` keeps a last window that the input does not fill; `ceil_torch` does so only if that
/// window starts before the end padding.
enum class Rounding { floor, ceil, ceil_torch };

namespace attr {
// One entry per spatial axis. An empty list means ones for steps and zeros for pads.
inline constexpr Attr<Ints> strides{"strides"};
inline constexpr Attr<Ints> dilations{"dilations"};
inline constexpr Attr<Ints> pads_begin{"pads_begin"};
inline constexpr Attr<Ints> pads_end{"pads_end"};
inline constexpr Attr<Ints> output_padding{"output_padding"};
inline constexpr Attr<Ints> kernel{"kernel"};
inline constexpr Attr<AutoPad> auto_pad{"auto_pad", "explicit same_upper same_lower valid"};
inline constexpr Attr<Rounding> rounding_type{"rounding_type", "floor ceil ceil_torch"};
inline constexpr Attr<bool> exclude_pad{"exclude_pad"};
}  // namespace attr

/// One spatial axis with its padding resolved. Tap k of output o reads the input at
/// `o * stride - pad_begin + k * dilation`; in a deconvolution, input and output trade places.
template <class Size>
struct WindowAxisOf {
  Size input;
  Size output;
  Size kernel;
  int64_t stride;
  int64_t dilation;
  Size pad_begin;
  Size pad_end;
};
using WindowAxis = WindowAxisOf<int64_t>;

/// A node's window attributes, validated and with every list spelled out.
struct Window {
  /// Attributes that `attrs` lacks take their defaults.
  Window(const Attributes& attrs, int64_t spatial_rank);

  /// The rows of `backend_attrs` that all window ops share, then `more`.
  static std::vector<AttrSpec> backend_attrs(std::vector<AttrSpec> more = {});

  bool is_same() const {
    return auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower;
  }

  /// For a convolution or a pool. Fails if the window does not fit.
  WindowAxisOf<Dim> resolve(size_t axis, const Dim& input, const Dim& kernel) const;
  /// For a deconvolution. `same_*` pads only when an output size is requested, and then crops
  /// the odd unit from the start for `same_upper`.
  WindowAxisOf<Dim> resolve_transposed(size_t axis, const Dim& input, const Dim& kernel,
                                       const std::optional<Dim>& requested_output) const;

  /// The same two for all axes of a concrete tensor, whose spatial sizes are the last entries of
  /// `input` and `kernel`. `requested_output` is empty or has one size per spatial axis.
  std::vector<WindowAxis> axes(const Ints& input, const Ints& kernel) const;
  std::vector<WindowAxis> transposed_axes(const Ints& input, const Ints& kernel,
                                          const Ints& requested_output = {}) const;

  Ints strides;
  Ints dilations;
  Ints pads_begin;
  Ints pads_end;
  Ints output_padding;
  AutoPad auto_pad = AutoPad::explicit_pads;
  Rounding rounding = Rounding::floor;
};

/// For each kernel tap and then each output position, both row-major: the offset that it reads
/// within one input channel, or one of these two.
inline constexpr int64_t tap_in_padding = -1;
inline constexpr int64_t tap_past_padding = -2;
Ints window_taps(const std::vector<WindowAxis>& axes);

}  // namespace decant
