#include "decant/ir/ops/recurrent.h"

#include <Eigen/Core>
#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

using Vector = Eigen::ArrayXd;
using Matrix =
    Eigen::Map<const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using Activation = Vector (*)(const Vector&);

Activation find_activation(std::string_view name) {
  const std::string word = lower_case(name);
  if (word == "sigmoid") return [](const Vector& x) -> Vector { return 1 / (1 + (-x).exp()); };
  if (word == "tanh") return [](const Vector& x) -> Vector { return x.tanh(); };
  if (word == "relu") return [](const Vector& x) -> Vector { return x.max(0); };
  fail("the activation '{}' is not one of sigmoid, tanh and relu", name);
}

/// One direction's weights, and the states of one sample.
struct Cell {
  Cell(const Attributes& attrs, const Tensor& all_weights, const Tensor& all_biases,
       int64_t direction)
      : attrs(attrs),
        size(attrs[attr::hidden_size]),
        weights(all_weights.data<double>() + direction * all_weights.dim(1) * size,
                all_weights.dim(1), size),
        bias(all_biases.data<double>() + direction * all_biases.dim(1), all_biases.dim(1)) {}

  Vector part(const Vector& gates, int64_t gate) const { return gates.segment(gate * size, size); }

  /// A gate's hidden weights times a state.
  Vector recurrence(int64_t gate, const Vector& state) const {
    return weights.middleRows(gate * size, size).lazyProduct(state.matrix());
  }

  Vector activate(size_t activation, const Vector& x) const {
    const double limit = attrs[attr::clip];
    return find_activation(attrs[attr::activations][activation])(
        limit > 0 ? x.max(-limit).min(limit) : x);
  }

  /// `given` holds the gates' biases and their products with the input.
  Vector gate(int64_t index, size_t activation, const Vector& given) const {
    return activate(activation, part(given, index) + recurrence(index, hidden));
  }

  const Attributes& attrs;
  int64_t size;
  Matrix weights;
  Eigen::Map<const Vector> bias;
  Vector hidden;
  Vector memory;
};

void step_rnn(Cell& cell, const Vector& given) { cell.hidden = cell.gate(0, 0, given); }

void step_gru(Cell& cell, const Vector& given) {
  const Vector update = cell.gate(0, 0, given);
  const Vector reset = cell.gate(1, 0, given);
  const Vector recalled = cell.attrs[attr::linear_before_reset]
                              ? reset * (cell.recurrence(2, cell.hidden) + cell.part(cell.bias, 3))
                              : cell.recurrence(2, reset * cell.hidden);
  const Vector candidate = cell.activate(1, cell.part(given, 2) + recalled);
  cell.hidden = (1 - update) * candidate + update * cell.hidden;
}

void step_lstm(Cell& cell, const Vector& given) {
  cell.memory =
      cell.gate(0, 0, given) * cell.memory + cell.gate(1, 0, given) * cell.gate(2, 1, given);
  cell.hidden =
      cell.gate(3, 0, given) * find_activation(cell.attrs[attr::activations][2])(cell.memory);
}

struct Layer {
  int64_t gates;
  size_t states;
  size_t activations;
  void (*step)(Cell&, const Vector&);
};

constexpr Layer rnn{1, 1, 1, step_rnn};
constexpr Layer gru{3, 1, 2, step_gru};
constexpr Layer lstm{4, 2, 3, step_lstm};

ValueTypes infer_layer(const Inference& in, const Layer& layer) {
  require(in.attrs[attr::activations].size() >= layer.activations, "expected {} activations",
          layer.activations);
  const Dims x = (in.shape(0).has_rank() ? in.shape(0) : Shape::unknown_of_rank(3)).dims();
  require(x.size() == 3, "the input must have 3 axes");
  const int64_t size = in.attrs[attr::hidden_size];
  const int64_t directions = in.attrs[attr::direction] == Direction::bidirectional ? 2 : 1;
  const bool has_fourth_bias =
      in.attrs.has(attr::linear_before_reset) && in.attrs[attr::linear_before_reset];

  const Dims state{x[0], directions, size};
  std::vector<Dims> expected(layer.states, state);
  expected.push_back({x[0]});
  expected.push_back({directions, layer.gates * size, x[2]});
  expected.push_back({directions, layer.gates * size, size});
  expected.push_back({directions, (has_fourth_bias ? 4 : layer.gates) * size});
  for (size_t input = 1; input < in.count(); ++input) {
    const Shape& shape = in.shape(input);
    require(!shape.has_rank() || std::ranges::equal(shape.dims(), expected[input - 1], may_equal),
            "input {} must have the shape {}", input, Shape(expected[input - 1]));
  }

  const ElementType type = in.common_float(0, layer.states + 1);
  ValueTypes outputs(layer.states + 1, {type, state});
  outputs[0].shape = {x[0], directions, x[1], size};
  return outputs;
}

void evaluate_layer(const Evaluation& run, const Layer& layer) {
  const Tensor x = run.reals(0);
  const Tensor hidden = run.reals(1).clone();
  const Tensor memory = run.reals(layer.states).clone();
  const Ints lengths = run.ints(layer.states + 1);
  const Tensor input_weights = run.reals(layer.states + 2);
  const Tensor hidden_weights = run.reals(layer.states + 3);
  const Tensor biases = run.reals(layer.states + 4);
  const Tensor y = Tensor::zeros(ElementType::f64, run.outputs[0].dims());
  const int64_t steps = x.dim(1);
  const int64_t depth = x.dim(2);
  const int64_t width = input_weights.dim(1);

  // One row for each sample and direction.
  for (int64_t row = 0; row < hidden.dim(0) * hidden.dim(1); ++row) {
    const int64_t sample = row / hidden.dim(1);
    const int64_t direction = row % hidden.dim(1);
    const int64_t length = lengths[sample];
    require(length >= 0 && length <= steps, "a sequence of {} steps cannot have the length {}",
            steps, length);
    const bool is_reversed = direction == 1 || run.attrs[attr::direction] == Direction::reverse;
    const Matrix weights(input_weights.data<double>() + direction * width * depth, width, depth);

    Cell cell(run.attrs, hidden_weights, biases, direction);
    const auto vector_at = [&](const Tensor& tensor, int64_t index) {
      return Eigen::Map<Vector>(tensor.data<double>() + index * tensor.dim(-1), tensor.dim(-1));
    };
    cell.hidden = vector_at(hidden, row);
    cell.memory = vector_at(memory, row);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = is_reversed ? length - 1 - step : step;
      layer.step(cell, weights.lazyProduct(vector_at(x, sample * steps + time).matrix()).array() +
                           cell.bias.head(width));
      vector_at(y, row * steps + time) = cell.hidden;
    }
    vector_at(hidden, row) = cell.hidden;
    vector_at(memory, row) = cell.memory;
  }
  run.store(y, 0);
  run.store(hidden, 1);
  if (layer.states == 2) run.store(memory, 2);
}

template <const Layer& Kind>
const OpDef& define_layer(std::string_view name, const Strings& activations,
                          std::vector<AttrSpec> attrs = {}) {
  attrs.insert(attrs.end(), {attr::hidden_size,
                             attr::direction,
                             {attr::activations, activations},
                             {attr::activations_alpha, {}},
                             {attr::activations_beta, {}},
                             {attr::clip, 0}});
  return define({
      .name = name,
      .opset = 5,
      .inputs = {Kind.states + 5},
      .backend_attrs = std::move(attrs),
      .infer = [](const Inference& in) { return infer_layer(in, Kind); },
      .evaluate = [](const Evaluation& run) { evaluate_layer(run, Kind); },
  });
}

}  // namespace

namespace ops {

const OpDef& RNNSequence = define_layer<rnn>("RNNSequence", {"tanh"});
const OpDef& GRUSequence =
    define_layer<gru>("GRUSequence", {"sigmoid", "tanh"}, {{attr::linear_before_reset, false}});
const OpDef& LSTMSequence = define_layer<lstm>("LSTMSequence", {"sigmoid", "tanh", "tanh"});

}  // namespace ops
}  // namespace decant
