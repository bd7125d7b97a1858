// RNN, GRU and LSTM. The usual form of each is one op; any other is a loop over its formulas.

#include "decant/ir/ops/recurrent.h"

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/activation.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/strings.h"

namespace decant::onnx {
namespace {

/// One direction at one step.
struct Cell {
  /// Per gate, in ONNX's order: the input's product plus the input bias, the hidden weights, and
  /// the hidden bias.
  Exprs given;
  Exprs weights;
  Exprs biases;
  /// Input, output and forget; empty for none.
  Exprs peepholes;
  std::span<const Activation> activations;
  const double* clip;

  Expr recurrence(size_t gate, Expr state) const {
    return matmul_transposed(state, weights[gate]) + biases[gate];
  }
  Expr activate(size_t activation, Expr x) const {
    return activations[activation](clip ? decant::clip(x, -*clip, *clip) : x);
  }
};

Exprs step_rnn(NodeReader& /*node*/, const Cell& cell, const Exprs& states) {
  return {cell.activate(0, cell.given[0] + cell.recurrence(0, states[0]))};
}

Exprs step_gru(NodeReader& node, const Cell& cell, const Exprs& states) {
  const Expr hidden = states[0];
  const Expr update = cell.activate(0, cell.given[0] + cell.recurrence(0, hidden));
  const Expr reset = cell.activate(0, cell.given[1] + cell.recurrence(1, hidden));
  const Expr recalled = node.flag("linear_before_reset") ? reset * cell.recurrence(2, hidden)
                                                         : cell.recurrence(2, reset * hidden);
  return {(1 - update) * cell.activate(1, cell.given[2] + recalled) + update * hidden};
}

Exprs step_lstm(NodeReader& node, const Cell& cell, const Exprs& states) {
  const auto gate = [&](size_t index, Expr memory) {
    const Expr x = cell.given[index] + cell.recurrence(index, states[0]);
    return cell.activate(0, cell.peepholes.empty() ? x : x + cell.peepholes[index] * memory);
  };
  const Expr input = gate(0, states[1]);
  const Expr forget = node.flag("input_forget") ? 1 - input : gate(2, states[1]);
  const Expr memory =
      forget * states[1] + input * cell.activate(1, cell.given[3] + cell.recurrence(3, states[0]));
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  const OpDef& op;
  /// For each of the op's gates, its position in ONNX.
  Ints gate_order;
  size_t state_count;
  Strings default_activations;
  Exprs (*step)(NodeReader&, const Cell&, const Exprs& states);
};

/// A node's operands, all present and with the batch first.
class Layer {
 public:
  Layer(NodeReader& node, const Kind& kind)
      : node_(node),
        kind_(kind),
        gates_(std::ssize(kind.gate_order)),
        direction_(node.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::bidirectional ? 2 : 1),
        batch_first_(node.flag("layout")),
        x_(batch_in_front(node.input(0))),
        input_weights_(with_rank(node.input(1), 3)),
        hidden_weights_(with_rank(node.input(2), 3)),
        size_(node.find<int64_t>("hidden_size")
                  ? node.count("hidden_size")
                  : fixed_size(hidden_weights_, 2, "the hidden size")),
        biases_(node.optional_input(3)),
        lengths_(node.optional_input(4)),
        peepholes_(kind.state_count == 2 ? node.optional_input(7) : Expr()) {
    if (!biases_) biases_ = zeros({directions_, 2 * gates_ * size_});
    for (size_t i = 0; i < kind.state_count; ++i) {
      const Expr given = node.optional_input(5 + i);
      states_.push_back(given ? batch_in_front(given)
                              : zeros({size_of(x_, 0), directions_, size_}));
    }
    for (int64_t i = 0; i < directions_; ++i) {
      std::ranges::copy(kind.default_activations, std::back_inserter(default_names_));
    }
    names_ = node.get<Strings>("activations", default_names_);
    require(names_.size() >= default_names_.size(), "expected {} activations, found {}",
            default_names_.size(), names_.size());
    std::ranges::transform(names_, names_.begin(), lower_case);
  }

  Exprs import() {
    Exprs outputs = is_usual() ? as_one_op() : as_loops();
    outputs[0] = transpose(outputs[0], batch_first_ ? Ints{0, 2, 1, 3} : Ints{2, 1, 0, 3});
    for (Expr& state : std::span(outputs).subspan(1)) {
      state = batch_in_front(state);
    }
    return outputs;
  }

 private:
  /// Its own inverse.
  Expr batch_in_front(Expr x) const {
    return batch_first_ ? with_rank(x, 3) : transpose(with_rank(x, 3), {1, 0, 2});
  }

  Expr zeros(const Operands& sizes) const { return filled(node_.region(), 0, x_.type(), sizes); }

  bool is_usual() const {
    const bool couples_gates = kind_.state_count == 2 && node_.flag("input_forget");
    // OpenVINO's CPU device overlooks the lengths unless the number of steps is fixed.
    if (lengths_ && !x_.shape()[1].is_static()) return false;
    return names_ == default_names_ && !peepholes_ && !couples_gates && !node_.find<double>("clip");
  }

  /// The gates of weights or biases in the op's order.
  Expr reordered(Expr x) const {
    if (kind_.gate_order == iota(0, gates_)) return x;
    const Expr by_gate = reshape(x, {directions_, gates_, size_, sizes_of(x, 2)});
    return reshape(gather(by_gate, kind_.gate_order, 1), {shape_of(x)});
  }

  Exprs as_one_op() const {
    node_.ignore("activation_alpha");  // The usual activations have no parameters.
    node_.ignore("activation_beta");
    Attributes attrs{{attr::hidden_size, size_}, {attr::direction, direction_}};
    const Exprs halves = split_evenly(biases_, 1, 2);
    Expr bias = reordered(halves[0] + halves[1]);
    if (&kind_.op == &ops::GRUSequence && node_.flag("linear_before_reset")) {
      attrs.set({attr::linear_before_reset, true});
      const int64_t last = 2 * size_;
      bias = concatenate({slice(bias, 1, 0, last), slice(halves[0], 1, last, to_end),
                          slice(halves[1], 1, last, to_end)},
                         1);
    }
    Operands operands{x_};
    operands.insert(operands.end(), states_.begin(), states_.end());
    operands.insert(operands.end(), {lengths_ ? lengths_ : expand(size_of(x_, 1), {size_of(x_, 0)}),
                                     reordered(input_weights_), reordered(hidden_weights_), bias});
    return build_all(kind_.op, operands, attrs);
  }

  Exprs as_loops() const {
    const Reals all_alphas = node_.get<Reals>("activation_alpha", {});
    const Reals all_betas = node_.get<Reals>("activation_beta", {});
    std::span<const double> alphas = all_alphas;
    std::span<const double> betas = all_betas;
    std::vector<Activation> activations;
    for (const std::string& name : names_) {
      activations.emplace_back(name, alphas, betas);
    }

    std::vector<Exprs> by_output(1 + states_.size());
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const size_t first = direction * kind_.default_activations.size();
      const Exprs outputs = one_direction(direction, std::span(activations).subspan(first));
      for (size_t i = 0; i < outputs.size(); ++i) {
        by_output[i].push_back(outputs[i]);
      }
    }
    Exprs outputs;
    for (const Exprs& parts : by_output) {
      outputs.push_back(stack(parts, 1));
    }
    return outputs;
  }

  /// Gives y [batch, time, size], then the last states.
  Exprs one_direction(int64_t direction, std::span<const Activation> activations) const {
    const auto own = [&](Expr x) { return gather(x, direction, 0); };
    const bool is_reversed = direction == 1 || direction_ == Direction::reverse;
    const Exprs halves = split_evenly(own(biases_), 0, 2);
    const Expr projected = matmul_transposed(x_, own(input_weights_)) + halves[0];
    Cell cell{{},
              split_evenly(own(hidden_weights_), 0, gates_),
              split_evenly(halves[1], 0, gates_),
              peepholes_ ? split_evenly(own(peepholes_), 0, 3) : Exprs{},
              activations,
              node_.find<double>("clip")};
    Exprs initial;
    for (const Expr& state : states_) {
      initial.push_back(gather(state, direction, 1));
    }

    const Expr steps = as_scalar(size_of(x_, 1));
    Exprs results = repeat(node_.region(), steps, initial, [&](Expr step, const Exprs& states) {
      const Expr time = is_reversed ? steps - 1 - step : step;
      cell.given = split_evenly(gather(projected, time, 1), 1, gates_);
      Exprs next = kind_.step(node_, cell, states);
      next.push_back(next[0]);
      if (!lengths_) return next;
      const Expr is_running = time < unsqueeze(cast(lengths_, ElementType::i64), {1});
      for (size_t i = 0; i < next.size(); ++i) {
        next[i] = where(is_running, next[i], i < states.size() ? states[i] : Operand(0));
      }
      return next;
    });
    std::ranges::rotate(results, results.end() - 1);
    results[0] = move_axis(is_reversed ? flip(results[0], 0) : results[0], 0, 1);
    return results;
  }

  NodeReader& node_;
  const Kind& kind_;
  int64_t gates_;
  Direction direction_;
  int64_t directions_;
  bool batch_first_;
  Expr x_;
  Expr input_weights_;
  Expr hidden_weights_;
  int64_t size_;
  Expr biases_;
  Expr lengths_;
  Expr peepholes_;
  Exprs states_;
  Strings default_names_;
  Strings names_;
};

ImportFunction layer(const Kind& kind) {
  return [kind](NodeReader& node) { return Layer(node, kind).import(); };
}

}  // namespace

Importers recurrent_importers() {
  return {
      {"GRU", 7, layer({ops::GRUSequence, {0, 1, 2}, 1, {"sigmoid", "tanh"}, step_gru})},
      {"LSTM", 7,
       layer({ops::LSTMSequence, {2, 0, 3, 1}, 2, {"sigmoid", "tanh", "tanh"}, step_lstm})},
      {"RNN", 7, layer({ops::RNNSequence, {0}, 1, {"tanh"}, step_rnn})},
  };
}

}  // namespace decant::onnx
