// Fourier transforms. A signal's last axis holds a real number, or a real and an imaginary part.

#include "decant/ir/ops/fourier.h"

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/rearrange.h"

namespace decant::onnx {
namespace {

/// `axis` is a vector of one axis, which counts from the front. `length` may be absent.
Expr transform(Expr signal, Expr axis, Expr length, bool is_inverse, bool is_onesided) {
  const int64_t parts = fixed_size(signal, -1, "whether the signal is real or complex");
  require(parts == 1 || parts == 2, "the signal's last axis must have the size 1 or 2, found {}",
          parts);
  if (length) length = reshape(length, {1});
  if (is_onesided && !is_inverse) {
    require(parts == 1, "only a real signal has a one-sided transform");
    return build(ops::RDFT, {squeeze(signal, {-1}), axis, length});
  }
  const Expr complex = parts == 2 ? signal : pad_axis(signal, -1, 0, 1);
  if (is_onesided) return unsqueeze(build(ops::IRDFT, {complex, axis, length}), {-1});
  return build(is_inverse ? ops::IDFT : ops::DFT, {complex, axis, length});
}

Expr dft(NodeReader& node) {
  const Expr signal = node.input(0);
  Expr axis = node.optional_input(2);
  if (!axis) axis = node.region().integer(node.opset() >= 20 ? -2 : node.integer("axis", 1));
  return transform(signal, from_front(reshape(axis, {1}), signal.rank()), node.optional_input(1),
                   node.flag("inverse"), node.flag("onesided"));
}

Expr stft(NodeReader& node) {
  // Exporters leave the last axis out of a real signal.
  const Expr signal = node.input(0).rank() == 2 ? unsqueeze(node.input(0), {2}) : node.input(0);
  const Expr step = cast(node.input(1), ElementType::i64);
  const Expr window = node.optional_input(2);
  Expr length = node.optional_input(3);
  length =
      length ? cast(length, ElementType::i64) : size_of(window ? window : signal, window ? 0 : 1);

  Expr frames = overlapping_frames(signal, 1, length, step);
  if (window) frames = frames * unsqueeze(window, {1});
  return transform(frames, node.region().ints({2}), {}, false, node.flag("onesided", true));
}

}  // namespace

Importers fourier_importers() { return {{"DFT", 17, dft}, {"STFT", 17, stft}}; }

}  // namespace decant::onnx
