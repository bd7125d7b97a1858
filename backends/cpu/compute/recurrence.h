#pragma once

#include "decant/backends/cpu/compute/product.h"

namespace decant::cpu {

enum class CellKind { rnn, gru, gru_linear_before_reset, lstm };

// One direction of a recurrent layer. The gates are in the order that the graph's ops define.
struct Cell {
  CellKind kind;
  int64_t size;
  Unary activations[3];
  Unary clip;
  PackedWeights hidden_weights;     // of all gates but a GRU's candidate
  PackedWeights candidate_weights;  // of that one
  bool is_reversed;
};

// A batch of sequences. Each sample has a row of every array.
struct Sequences {
  int64_t batch;
  const int64_t* lengths;
  // For each step, the gates' biases plus their products with the input.
  ConstRows given;
  int64_t given_step;
  Rows hidden;  // the states before, and then after
  Rows memory;
  Rows outputs;  // each step's hidden state; left as it is beyond the sample's length
};

void run_sequences(const Machine& machine, const Cell& cell, const Sequences& sequences);

}  // namespace decant::cpu
