// Recurrent cells and short-time transforms.

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/fourier.h"
#include "decant/ir/ops/recurrent.h"

namespace decant::openvino {
namespace {

/// A cell is a sequence of one step. Its inputs are x, the states, two weights and perhaps a bias.
ImportFunction cell(const OpDef& sequence, size_t states) {
  return [&sequence, states](Layer& layer) {
    const Attributes attrs =
        layer.attributes_for(sequence, {{attr::direction, Direction::forward}});
    const Expr x = layer.input(0);
    Operands operands;
    for (size_t i = 0; i <= states; ++i) {
      operands.emplace_back(unsqueeze(layer.input(i), {1}));
    }
    operands.emplace_back(filled(layer.region, 1, ElementType::i32, {size_of(x, 0)}));
    for (size_t i = states + 1; i <= states + 3; ++i) {
      operands.emplace_back(unsqueeze(layer.input(i), {0}));
    }
    const Exprs results = build_all(sequence, operands, attrs);
    Exprs outputs;
    for (const Expr& state : std::span(results).subspan(1)) {
      outputs.push_back(squeeze(state, {1}));
    }
    return outputs;
  };
}

/// A window shorter than the frame lies in its middle.
Expr centered_window(Expr window, Expr frame_size) {
  const Expr spare = frame_size - size_of(window, 0);
  return pad_axis(window, 0, spare / 2, spare - spare / 2);
}

Expr stft(Layer& layer) {
  const Expr frame_size = cast(layer.input(2), ElementType::i64);
  const Expr step = cast(layer.input(3), ElementType::i64);
  const Expr frames =
      overlapping_frames(layer.input(0), layer.input(0).rank() - 1, frame_size, step);
  const Expr spectra =
      build(ops::RDFT, {frames * centered_window(layer.input(1), frame_size), Ints{-1}});
  if (!layer.flag("transpose_frames")) return spectra;
  return move_axis(spectra, spectra.rank() - 3, spectra.rank() - 2);
}

}  // namespace

Importers sequence_importers() {
  return {
      {"GRUCell", cell(ops::GRUSequence, 1), 3},
      {"LSTMCell", cell(ops::LSTMSequence, 2), 4},
      {"RNNCell", cell(ops::RNNSequence, 1)},
      {"STFT", stft, 15},
  };
}

}  // namespace decant::openvino
