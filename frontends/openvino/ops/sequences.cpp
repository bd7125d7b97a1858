// Recurrent cells, CTC decoders and short-time transforms.

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/fourier.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/reduction.h"

namespace decant::openvino {
namespace {

using enum ElementType;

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
    operands.emplace_back(filled(layer.region, 1, i32, {size_of(x, 0)}));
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

/// The first revision has peepholes, and its gates in any order.
Exprs lstm_cell_1(Layer& layer) {
  const Constant* peepholes = layer.inputs.size() > 6 ? layer.input(6)->constant() : nullptr;
  const bool has_peepholes = peepholes
                                 ? *peepholes != Tensor::zeros(peepholes->type(), peepholes->dims())
                                 : layer.inputs.size() > 6;
  require(!has_peepholes && !layer.flag("input_forget"),
          "peepholes and coupled gates are not supported");
  const std::string_view given = layer.choice("weights_format", "fico icof ifco ifoc iofc");
  for (size_t input = 3; input <= 5; ++input) {
    const Exprs gates = split_evenly(layer.input(input), 0, 4);
    Exprs ordered;
    for (const char gate : std::string_view("fico")) {
      ordered.push_back(gates[given.find(gate)]);
    }
    layer.inputs[input] = concatenate(ordered, 0);
  }
  return cell(ops::LSTMSequence, 2)(layer);
}

/// The likeliest class of each valid step of [N, T, C], without blanks and perhaps repeats, moved
/// to the front and followed by -1; and how many each sequence has.
Exprs decode_greedily(Expr logits, Expr is_valid, Expr blank, bool merges_repeats) {
  const Expr classes = squeeze(build_all(ops::TopK, {logits, 1}, {{attr::axis, 2}})[1], {2});
  Expr stays = is_valid & ~equal(classes, blank);
  if (merges_repeats) stays = stays & ~equal(classes + 1, pad_axis(classes + 1, 1, 1, -1));
  const Expr counted = cast(stays, i64);
  // What does not stay goes to a spare column in front.
  const Expr places = build(ops::CumSum, {counted, 1}) * counted;
  const Expr empty =
      filled(logits.region(), -1, i64, {size_of(classes, 0), size_of(classes, 1) + 1});
  const Expr decoded = build(ops::ScatterElementsUpdate, {empty, places, classes, 1});
  return {slice(decoded, 1, 1, to_end), sum(counted, {1})};
}

Expr ctc_decoder_by_mask(Layer& layer) {
  const Expr logits = transpose(layer.input(0), {1, 0, 2});
  const Expr gaps = cast(equal(transpose(layer.input(1), {1, 0}), 0), i64);
  const Exprs decoded = decode_greedily(logits, equal(build(ops::CumSum, {gaps, 1}), 0),
                                        size_of(logits, 2) - 1, layer.flag("ctc_merge_repeated"));
  return unsqueeze(cast(decoded[0], logits.type()), {2, 3});
}

Exprs ctc_decoder_by_length(Layer& layer) {
  const Expr logits = with_rank(layer.input(0), 3);
  const Expr is_valid = arange(size_of(logits, 1)) < unsqueeze(cast(layer.input(1), i64), {1});
  const Expr blank = layer.inputs.size() > 2 ? cast(layer.input(2), i64) : size_of(logits, 2) - 1;
  const Exprs decoded =
      decode_greedily(logits, is_valid, blank, layer.flag("merge_repeated", true));
  return {cast(decoded[0], layer.get(Attr<ElementType>{"classes_index_type"}, i32)),
          cast(decoded[1], layer.get(Attr<ElementType>{"sequence_length_type"}, i32))};
}

/// A window shorter than the frame lies in its middle.
Expr centered_window(Expr window, Expr frame_size) {
  const Expr spare = frame_size - size_of(window, 0);
  return pad_axis(window, 0, spare / 2, spare - spare / 2);
}

Expr stft(Layer& layer) {
  const Expr frame_size = cast(layer.input(2), i64);
  const Expr step = cast(layer.input(3), i64);
  const Expr frames =
      overlapping_frames(layer.input(0), layer.input(0).rank() - 1, frame_size, step);
  const Expr spectra =
      build(ops::RDFT, {frames * centered_window(layer.input(1), frame_size), Ints{-1}});
  if (!layer.flag("transpose_frames")) return spectra;
  return move_axis(spectra, spectra.rank() - 3, spectra.rank() - 2);
}

/// Frames [N, frames, size] summed into signals, with one starting every `step` elements.
Expr overlap_and_add(Expr frames, Expr step) {
  const Expr size = size_of(frames, 2);
  const Expr places = unsqueeze(arange(size_of(frames, 1)) * step, {1}) + arange(size);
  const Expr length = (size_of(frames, 1) - 1) * step + size;
  const Expr values = flatten(frames, 1);
  return build(ops::ScatterElementsUpdate,
               {filled(frames.region(), 0, frames.type(), {size_of(frames, 0), length}),
                expand(reshape(places, {-1}), {shape_of(values)}), values, 1},
               {{attr::reduction, ScatterReduction::sum}});
}

Expr inverse_stft(Layer& layer) {
  const bool has_batch = layer.input(0).rank() == 4;
  const Expr spectra = has_batch ? layer.input(0) : unsqueeze(layer.input(0), {0});
  const Expr size = vector_of(layer.region, {layer.input(2)});
  const Expr step = cast(layer.input(3), i64);
  const Expr window = centered_window(layer.input(1), size);
  Expr frames = build(ops::IRDFT, {transpose(spectra, {0, 2, 1, 3}), Ints{2}, size});
  if (layer.flag("normalized")) frames = frames * sqrt(cast(size, frames.type()));
  const Expr weights = overlap_and_add(expand(window * window, {1, sizes_of(frames, 1)}), step);
  Expr signals = where(weights > 0, overlap_and_add(frames * window, step) / weights, 0);
  const Expr margin = size / 2 * static_cast<int64_t>(layer.flag("center"));
  const Expr length =
      layer.inputs.size() > 4 ? cast(layer.input(4), i64) : size_of(signals, 1) - margin * 2;
  signals = pad_axis(signals, 1, -margin, length + margin - size_of(signals, 1));
  return has_batch ? signals : squeeze(signals, {0});
}

}  // namespace

Importers sequence_importers() {
  return {
      {"CTCGreedyDecoder", ctc_decoder_by_mask},
      {"CTCGreedyDecoderSeqLen", ctc_decoder_by_length, 6},
      {"GRUCell", cell(ops::GRUSequence, 1), 3},
      {"ISTFT", inverse_stft, 16},
      {"LSTMCell", lstm_cell_1, 1, 3},
      {"LSTMCell", cell(ops::LSTMSequence, 2), 4},
      {"RNNCell", cell(ops::RNNSequence, 1)},
      {"STFT", stft, 15},
  };
}

}  // namespace decant::openvino
