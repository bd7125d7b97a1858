#include "decant/backends/cpu/compute/recurrence.h"

#include <algorithm>

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// Advances the states of a whole batch by one step.
class Stepper {
 public:
  Stepper(const Machine& machine, const Cell& cell, int64_t batch)
      : machine_(machine),
        cell_(cell),
        extent_{batch, cell.size},
        scratch_(batch * kColumns * cell.size),
        gates_{scratch_.data(), kColumns * cell.size} {}

  // The caller fills in the gates' given parts before each step.
  Rows gates() const { return gates_; }
  Rows hidden() const { return gate(4); }
  Rows memory() const { return gate(5); }

  void step() const {
    project(machine_, {{hidden()}, cell_.hidden_weights, gates_, gates_}, extent_.rows);
    if (cell_.kind == CellKind::rnn) {
      activate(0, 0, 1);
      machine_.kernels.copy(gate(0), hidden(), extent_);
    } else if (cell_.kind == CellKind::lstm) {
      step_lstm();
    } else {
      step_gru();
    }
  }

 private:
  static constexpr int64_t kColumns = 6;  // four gates and two states

  Rows gate(int64_t index) const { return gates_.from(0, index * cell_.size); }

  void activate(int activation, int64_t first_gate, int64_t count) const {
    const Rows values = gate(first_gate);
    const Extent extent{extent_.rows, count * cell_.size};
    machine_.kernels.unary(cell_.clip, values, values, extent);
    machine_.kernels.unary(cell_.activations[activation], values, values, extent);
  }

  void combine(Binary operation, Rows a, Rows b, Rows result) const {
    machine_.kernels.binary(operation, {a}, {b}, result, extent_);
  }

  void step_lstm() const {
    const Rows forget = gate(0);
    const Rows input = gate(1);
    const Rows candidate = gate(2);
    const Rows output = gate(3);
    activate(0, 0, 2);
    activate(1, 2, 1);
    activate(0, 3, 1);
    combine(Binary::multiply, forget, memory(), memory());
    combine(Binary::multiply, input, candidate, candidate);
    combine(Binary::add, memory(), candidate, memory());
    machine_.kernels.unary(cell_.activations[2], memory(), hidden(), extent_);
    combine(Binary::multiply, output, hidden(), hidden());
  }

  void step_gru() const {
    const Rows update = gate(0);
    const Rows reset = gate(1);
    const Rows candidate = gate(2);
    const Rows spare = gate(3);
    activate(0, 0, 2);
    if (cell_.kind == CellKind::gru_linear_before_reset) {
      project(machine_, {{hidden()}, cell_.candidate_weights, spare}, extent_.rows);
      combine(Binary::multiply, reset, spare, spare);
      combine(Binary::add, candidate, spare, candidate);
    } else {
      combine(Binary::multiply, reset, hidden(), spare);
      project(machine_, {{spare}, cell_.candidate_weights, candidate, candidate}, extent_.rows);
    }
    activate(1, 2, 1);
    const float one = 1;
    machine_.kernels.binary(Binary::subtract, {{&one, 0}, true}, {update}, spare, extent_);
    combine(Binary::multiply, spare, candidate, candidate);
    combine(Binary::multiply, update, hidden(), hidden());
    combine(Binary::add, hidden(), candidate, hidden());
  }

  const Machine& machine_;
  const Cell& cell_;
  Extent extent_;
  Scratch scratch_;
  Rows gates_;
};

}  // namespace

void run_sequences(const Machine& machine, const Cell& cell, const Sequences& sequences) {
  const int64_t batch = sequences.batch;
  const int64_t size = cell.size;
  const int64_t gate_columns = cell.hidden_weights.columns + cell.candidate_weights.columns;
  const Stepper stepper(machine, cell, batch);
  machine.kernels.copy(sequences.hidden, stepper.hidden(), {batch, size});
  if (sequences.memory.data)
    machine.kernels.copy(sequences.memory, stepper.memory(), {batch, size});

  // A sample that has ended goes on with the others, but its results are no longer taken.
  const int64_t longest = *std::max_element(sequences.lengths, sequences.lengths + batch);
  for (int64_t step = 0; step < longest; ++step) {
    const auto time_of = [&](int64_t sample) {
      return cell.is_reversed ? std::max<int64_t>(sequences.lengths[sample] - 1 - step, 0) : step;
    };
    for (int64_t sample = 0; sample < batch; ++sample) {
      std::copy_n(sequences.given.row(sample) + time_of(sample) * sequences.given_step,
                  gate_columns, stepper.gates().row(sample));
    }
    stepper.step();
    for (int64_t sample = 0; sample < batch; ++sample) {
      if (step >= sequences.lengths[sample]) continue;
      const float* hidden = stepper.hidden().row(sample);
      std::copy_n(hidden, size, sequences.outputs.row(sample) + time_of(sample) * size);
      if (step + 1 < sequences.lengths[sample]) continue;
      std::copy_n(hidden, size, sequences.hidden.row(sample));
      if (sequences.memory.data)
        std::copy_n(stepper.memory().row(sample), size, sequences.memory.row(sample));
    }
  }
}

}  // namespace decant::cpu
