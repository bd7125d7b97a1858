#include "decant/backends/cpu/compute/recurrence.h"

#include <algorithm>
#include <limits>

#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/strings.h"

namespace decant::cpu {
namespace {

// The inputs' products for all steps come first, as one large product.
struct RecurrentLayer {
  // The inputs are the data, the states and the lengths.
  Views operator()(Planner& planner, const Views& inputs) const {
    const View& data = inputs[0];
    require(data.rank() == 3 && data.dims[2] == input_weights.depth,
            "expected sequences of {} features, found the shape {}", input_weights.depth,
            data.dims);
    const int64_t batch = data.dims[0];
    const int64_t steps = data.dims[1];
    const Ints state_dims{batch, std::ssize(cells), cells[0].size};
    require(inputs.back().dims == Ints{batch}, "expected a length for each of {} samples", batch);

    Views outputs{planner.allocate({batch, state_dims[1], steps, state_dims[2]}, row_major(4))};
    for (size_t state = 1; state + 1 < inputs.size(); ++state) {
      require(inputs[state].dims == state_dims, "input {} must have the shape {}", state,
              state_dims);
      outputs.push_back(planner.allocate(state_dims, row_major(3)));
      planner.copy(inputs[state], outputs.back());
    }
    if (outputs[0].size() == 0) return outputs;

    const Ints order = with_innermost(data.order(), {2});
    const MatrixView in = planner.matrix(data, order);
    const View given = planner.allocate({batch, steps, input_weights.columns}, order);
    planner.emit(
        {"matmul", 2.0 * given.size() * input_weights.depth, input_weights.bytes()},
        [=, this, stride = in.stride](const Machine& machine, const float* input, float* output) {
          project(machine, {{{input, stride}}, input_weights, {output, input_weights.columns}},
                  batch * steps);
        },
        in.view, given);
    const View lengths = planner.dense(inputs.back());
    planner.emit(
        {"recurrence", 2.0 * given.size() * cells[0].size},
        [=, this](const Machine& machine, const float* gates, std::byte* counts, float* y,
                  float* hidden, float* memory) {
          const Ints checked = checked_lengths(Tensor(lengths.type, lengths.dims, counts), steps);
          run(machine, checked, given, gates, y, hidden, memory);
        },
        given, lengths, outputs[0], outputs[1], outputs.size() > 2 ? outputs[2] : View());
    return outputs;
  }

  static Ints checked_lengths(const Tensor& tensor, int64_t steps) {
    Ints lengths = to_vector<int64_t>(tensor);
    for (const int64_t length : lengths) {
      require(length >= 0 && length <= steps, "a sequence of {} steps cannot have the length {}",
              steps, length);
    }
    return lengths;
  }

  void run(const Machine& machine, const Ints& lengths, const View& given, const float* gates,
           float* y, float* hidden, float* memory) const {
    const int64_t directions = std::ssize(cells);
    const int64_t size = cells[0].size;
    const int64_t sequence = given.dims[1] * size;
    const int64_t direction_columns = input_weights.columns / directions;
    std::fill_n(y, std::ssize(lengths) * directions * sequence, 0.0f);
    machine.pool.for_each(directions, [&](int64_t direction) {
      run_sequences(machine, cells[direction],
                    {.batch = std::ssize(lengths),
                     .lengths = lengths.data(),
                     .given = {gates + direction * direction_columns, given.strides[0]},
                     .given_step = given.strides[1],
                     .hidden = Rows{hidden, directions * size}.from(0, direction * size),
                     .memory = Rows{memory, directions * size}.from(0, direction * size),
                     .outputs = {y + direction * sequence, directions * sequence}});
    });
  }

  PackedWeights input_weights;  // the gates of one direction, then those of the other
  std::vector<Cell> cells;
};

std::optional<CellKind> cell_kind(const Node& node) {
  if (node.is(ops::RNNSequence)) return CellKind::rnn;
  if (node.is(ops::LSTMSequence)) return CellKind::lstm;
  if (!node.is(ops::GRUSequence)) return std::nullopt;
  return node[attr::linear_before_reset] ? CellKind::gru_linear_before_reset : CellKind::gru;
}

// A cell without its weights.
std::optional<Cell> describe_cell(const Node& node, CellKind kind) {
  Cell cell{kind, node[attr::hidden_size]};
  const Strings& names = node[attr::activations];
  for (size_t index = 0; index < std::min(names.size(), std::size(cell.activations)); ++index) {
    const std::string name = lower_case(names[index]);
    if (name != "sigmoid" && name != "tanh" && name != "relu") return std::nullopt;
    cell.activations[index] =
        name == "relu" ? Unary{UnaryKind::clamp, 0, std::numeric_limits<float>::infinity()}
                       : Unary{name == "tanh" ? UnaryKind::tanh : UnaryKind::sigmoid};
  }
  if (const auto clip = static_cast<float>(node[attr::clip]); clip > 0)
    cell.clip = {UnaryKind::clamp, -clip, clip};
  return cell;
}

}  // namespace

bool fuse_recurrence(Lowering& lowering, const Node& node) {
  const std::optional<CellKind> kind = cell_kind(node);
  if (!kind || !is_f32(node.output())) return false;
  const auto parameters = std::span(node.inputs()).last(3);
  const auto is_usable = [](const Value* value) {
    return is_f32(value) && value->constant() && value->constant()->size() > 0;
  };
  std::optional<Cell> cell = describe_cell(node, *kind);
  if (!cell || !std::ranges::all_of(parameters, is_usable)) return false;

  const Constant& input_weights = *parameters[0]->constant();
  const Constant& hidden_weights = *parameters[1]->constant();
  const Tensor biases = parameters[2]->constant()->load();
  const int64_t directions = input_weights.dims()[0];
  const int64_t gate_columns = input_weights.dims()[1];
  const int64_t size = cell->size;
  const bool is_gru = node.is(ops::GRUSequence);

  RecurrentLayer layer;
  std::vector<float> gate_biases;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const std::span<const float> bias =
        biases.elements<float>().subspan(direction * biases.dim(1), biases.dim(1));
    gate_biases.insert(gate_biases.end(), bias.begin(), bias.begin() + gate_columns);
    const auto pack = [&](int64_t first, int64_t columns, std::span<const float> own_bias) {
      return lowering.weights().pack({{.constant = hidden_weights,
                                       .first = (direction * gate_columns + first) * size,
                                       .depth = size,
                                       .columns = columns,
                                       .by_columns = true,
                                       .bias = own_bias}});
    };
    cell->hidden_weights = pack(0, is_gru ? 2 * size : gate_columns, {});
    if (is_gru) cell->candidate_weights = pack(2 * size, size, bias.subspan(gate_columns));
    cell->is_reversed = direction == 1 || node[attr::direction] == Direction::reverse;
    layer.cells.push_back(*cell);
  }
  layer.input_weights = lowering.weights().pack({{.constant = input_weights,
                                                  .depth = input_weights.dims()[2],
                                                  .columns = directions * gate_columns,
                                                  .by_columns = true,
                                                  .bias = gate_biases}});
  lowering.add({{&node},
                {node.inputs().begin(), node.inputs().end() - 3},
                node.outputs(),
                std::move(layer)});
  return true;
}

}  // namespace decant::cpu
