#include "decant/ir/ops/window.h"

#include <algorithm>

#include "decant/ir/strided.h"

namespace decant {
namespace {

/// Far above any real stride or pad, and low enough that no product of two overflows.
constexpr int64_t largest_entry = int64_t{1} << 30;

Ints read_list(const Attributes& attrs, const Attr<Ints>& key, int64_t length, int64_t least) {
  if (!attrs.has(key) || attrs[key].empty()) return Ints(length, least);
  const Ints& list = attrs[key];
  require(std::ssize(list) == length, "{} is {}, but the input has {} spatial axes", key.name, list,
          length);
  // Negative pads crop, which OpenVINO allows.
  const int64_t lowest = least == 0 && key.name != "output_padding" ? -largest_entry : least;
  require(std::ranges::min(list) >= lowest && std::ranges::max(list) <= largest_entry,
          "{} is {}, which is out of range", key.name, list);
  return list;
}

Dim span_of(const WindowAxisOf<Dim>& axis) {
  require(is_less(0, axis.kernel) != false, "the kernel is empty");
  return (axis.kernel - 1) * axis.dilation + 1;
}

void share_padding(WindowAxisOf<Dim>& axis, const Dim& total, bool odd_unit_at_end) {
  const Dim half = floor_div(total, 2);
  axis.pad_begin = odd_unit_at_end ? half : total - half;
  axis.pad_end = total - axis.pad_begin;
}

WindowAxisOf<Dim> unresolved(const Window& window, size_t axis, const Dim& input,
                             const Dim& kernel) {
  const bool padded = window.auto_pad == AutoPad::explicit_pads;
  return {.input = input,
          .kernel = kernel,
          .stride = window.strides[axis],
          .dilation = window.dilations[axis],
          .pad_begin = padded ? window.pads_begin[axis] : 0,
          .pad_end = padded ? window.pads_end[axis] : 0};
}

WindowAxis concrete(const WindowAxisOf<Dim>& axis) {
  return {axis.input.value(), axis.output.value(),    axis.kernel.value(), axis.stride,
          axis.dilation,      axis.pad_begin.value(), axis.pad_end.value()};
}

}  // namespace

Window::Window(const Attributes& attrs, int64_t spatial_rank) {
  require(spatial_rank >= 1 && spatial_rank <= 3, "expected 1 to 3 spatial axes, found {}",
          spatial_rank);
  strides = read_list(attrs, attr::strides, spatial_rank, 1);
  dilations = read_list(attrs, attr::dilations, spatial_rank, 1);
  pads_begin = read_list(attrs, attr::pads_begin, spatial_rank, 0);
  pads_end = read_list(attrs, attr::pads_end, spatial_rank, 0);
  output_padding = read_list(attrs, attr::output_padding, spatial_rank, 0);
  if (attrs.has(attr::auto_pad)) auto_pad = attrs[attr::auto_pad];
  if (attrs.has(attr::rounding_type)) rounding = attrs[attr::rounding_type];
}

std::vector<AttrSpec> Window::backend_attrs(std::vector<AttrSpec> more) {
  more.insert(more.begin(), {{attr::strides, {}},
                             {attr::pads_begin, {}},
                             {attr::pads_end, {}},
                             {attr::auto_pad, AutoPad::explicit_pads}});
  return more;
}

WindowAxisOf<Dim> Window::resolve(size_t axis, const Dim& input, const Dim& kernel) const {
  WindowAxisOf<Dim> result = unresolved(*this, axis, input, kernel);
  const Dim span = span_of(result);
  const int64_t stride = result.stride;
  if (is_same()) {
    result.output = ceil_div(input, stride);
    share_padding(result, max((result.output - 1) * stride + span - input, 0),
                  auto_pad == AutoPad::same_upper);
    return result;
  }
  const Dim room = input + result.pad_begin + result.pad_end - span;
  Dim last = rounding == Rounding::floor ? floor_div(room, stride) : ceil_div(room, stride);
  require(is_less(last, 0) != true,
          "a window of {} does not fit spatial axis {}, which has size {} with its padding", span,
          axis, room + span);
  if (rounding == Rounding::ceil_torch) {
    const Dim last_that_starts_inside = floor_div(input + result.pad_begin - 1, stride);
    last = max(min(last, last_that_starts_inside), last - 1);
  }
  result.output = last + 1;
  return result;
}

WindowAxisOf<Dim> Window::resolve_transposed(size_t axis, const Dim& input, const Dim& kernel,
                                             const std::optional<Dim>& requested_output) const {
  WindowAxisOf<Dim> result = unresolved(*this, axis, input, kernel);
  const Dim full = (input - 1) * result.stride + span_of(result) + output_padding[axis];
  if (requested_output && is_same()) {
    share_padding(result, max(full - *requested_output, 0), auto_pad == AutoPad::same_lower);
  }
  result.output = requested_output.value_or(full - result.pad_begin - result.pad_end);
  return result;
}

std::vector<WindowAxis> Window::axes(const Ints& input, const Ints& kernel) const {
  std::vector<WindowAxis> result;
  for (size_t axis = 0, back = strides.size(); back > 0; ++axis, --back) {
    result.push_back(concrete(resolve(axis, *(input.end() - back), *(kernel.end() - back))));
  }
  return result;
}

std::vector<WindowAxis> Window::transposed_axes(const Ints& input, const Ints& kernel,
                                                const Ints& requested_output) const {
  std::vector<WindowAxis> result;
  for (size_t axis = 0, back = strides.size(); back > 0; ++axis, --back) {
    std::optional<Dim> requested;
    if (!requested_output.empty()) requested = requested_output[axis];
    result.push_back(concrete(
        resolve_transposed(axis, *(input.end() - back), *(kernel.end() - back), requested)));
  }
  return result;
}

Ints window_taps(const std::vector<WindowAxis>& axes) {
  Ints dims;
  for (const auto size : {&WindowAxis::kernel, &WindowAxis::output}) {
    for (const WindowAxis& axis : axes) {
      dims.push_back(axis.*size);
    }
  }
  Ints taps(element_count(dims));
  Ints index(dims.size());
  for (int64_t& tap : taps) {
    bool in_padding = false;
    bool past_padding = false;
    for (size_t i = 0; i < axes.size(); ++i) {
      const WindowAxis& axis = axes[i];
      const int64_t place =
          index[axes.size() + i] * axis.stride - axis.pad_begin + index[i] * axis.dilation;
      in_padding |= place < 0 || place >= axis.input;
      past_padding |= place >= axis.input + axis.pad_end;
      tap = in_padding ? tap_in_padding : tap * axis.input + place;
    }
    if (past_padding) tap = tap_past_padding;
    advance(index, dims);
  }
  return taps;
}

}  // namespace decant
