#include "decant/backends/cpu/compute/patches.h"

namespace decant::cpu {
namespace {

// The part of `range` within [start, start + size), counted from `start`.
Range overlap(Range range, int64_t start, int64_t size) {
  return {std::max<int64_t>(range.begin - start, 0), std::min(range.end - start, size)};
}

Range within(Range range, Range bounds) {
  return {std::clamp(range.begin, bounds.begin, bounds.end),
          std::clamp(range.end, bounds.begin, bounds.end)};
}

}  // namespace

PatchGatherer::PatchGatherer(const Kernels& kernels, const Geometry& geometry, ConstBytes input,
                             int64_t pixel_size, uint8_t padding)
    : kernels_(kernels),
      geometry_(geometry),
      input_(input),
      pixel_size_(pixel_size),
      padding_(padding),
      unpadded_(outputs_inside(geometry.x, geometry.x.kernel - 1,
                               outputs_inside(geometry.x, 0, {0, geometry.x.output}))) {}

void PatchGatherer::operator()(Range pixels, Range depth, Bytes out) const {
  const WindowAxis& y = geometry_.y;
  const WindowAxis& z = geometry_.z;
  const int64_t line_depth = geometry_.x.kernel * pixel_size_;
  const int64_t first_line = depth.begin / line_depth;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const Geometry::Position at = geometry_.output_position(pixel);
    const Range outputs{at.x, std::min(geometry_.x.output, at.x + pixels.end - pixel)};
    for (int64_t line = first_line; line * line_depth < depth.end; ++line) {
      const Range part = overlap(depth, line * line_depth, line_depth);
      const Bytes target =
          out.from(pixel - pixels.begin, line * line_depth + part.begin - depth.begin);
      const Geometry::Position source{at.image, tap_position(z, at.z, line / y.kernel),
                                      tap_position(y, at.y, line % y.kernel), 0};
      if (source.z < 0 || source.z >= z.input || source.y < 0 || source.y >= y.input) {
        pad(target, {outputs.size(), part.size()});
      } else {
        gather_line(input_.from(geometry_.input_pixel(source), 0), outputs, part, target);
      }
    }
    pixel += outputs.size();
  }
}

void PatchGatherer::operator()(Range pixels, Range depth, Rows out) const {
  constexpr int64_t kSize = sizeof(float);
  const Range bytes{depth.begin * kSize,
                    std::min(depth.end * kSize, geometry_.taps() * pixel_size_)};
  for (int64_t row = 0; bytes.size() % kSize != 0 && row < pixels.size(); ++row) {
    out.row(row)[depth.size() - 1] = 0;
  }
  (*this)(pixels, bytes, bytes_of(out));
}

// Gathers `part` of one line of taps. Where those are neighbours in memory, one copy moves them
// all, which matters when there are few channels.
void PatchGatherer::gather_line(ConstBytes line, Range outputs, Range part, Bytes out) const {
  const WindowAxis& x = geometry_.x;
  if (x.dilation != 1 || line.stride != pixel_size_) return gather_taps(line, outputs, part, out);
  const auto start_of = [&](int64_t output) {
    return tap_position(x, output, 0) * pixel_size_ + part.begin;
  };
  const auto gather_at_edge = [&](Range edge) {
    for (int64_t output = edge.begin; output < edge.end; ++output) {
      const int64_t start = start_of(output);
      const Range inside = within({-start, x.input * pixel_size_ - start}, {0, part.size()});
      uint8_t* row = out.row(output - outputs.begin);
      std::fill(row, row + inside.begin, padding_);
      std::copy_n(line.data + start + inside.begin, inside.size(), row + inside.begin);
      std::fill(row + inside.end, row + part.size(), padding_);
    }
  };
  const Range whole = within(unpadded_, outputs);
  gather_at_edge({outputs.begin, whole.begin});
  kernels_.copy_bytes({line.data + start_of(whole.begin), line.stride * x.stride},
                      out.from(whole.begin - outputs.begin, 0), {whole.size(), part.size()});
  gather_at_edge({whole.end, outputs.end});
}

void PatchGatherer::gather_taps(ConstBytes line, Range outputs, Range part, Bytes out) const {
  const WindowAxis& x = geometry_.x;
  for (int64_t tap = part.begin / pixel_size_; tap * pixel_size_ < part.end; ++tap) {
    const Range channels = overlap(part, tap * pixel_size_, pixel_size_);
    const Range inside = outputs_inside(x, tap, outputs);
    const Bytes target = out.from(0, tap * pixel_size_ + channels.begin - part.begin);
    pad(target, {inside.begin - outputs.begin, channels.size()});
    kernels_.copy_bytes(
        {line.row(tap_position(x, inside.begin, tap)) + channels.begin, line.stride * x.stride},
        target.from(inside.begin - outputs.begin, 0), {inside.size(), channels.size()});
    pad(target.from(inside.end - outputs.begin, 0), {outputs.end - inside.end, channels.size()});
  }
}

void PatchGatherer::pad(Bytes out, Extent extent) const {
  for (int64_t row = 0; row < extent.rows; ++row) {
    std::fill_n(out.row(row), extent.columns, padding_);
  }
}

}  // namespace decant::cpu
