// Quantized models reach the plugin as plain arithmetic, in which it finds the bytes again.
#pragma once

#include <optional>

#include "decant/ir/graph.h"

namespace decant::cpu {

// A value that is (bytes - zero point) * step, with one zero point and one step for all.
struct Dequantized {
  static std::optional<Dequantized> of(const Value* value);

  // These two are none if they are known only at run time.
  std::optional<double> constant_zero_point() const {
    return zero_point ? zero_point->scalar() : 0;
  }
  std::optional<double> constant_step() const { return step ? step->scalar() : 1; }

  Value* bytes;
  const Node* widening;         // of the bytes
  Value* zero_point = nullptr;  // a constant within the bytes' range, or a byte of their type
  Value* step = nullptr;
};

// Restates FakeQuantize as ONNX's quantization, and integer products that end as floats as products
// of dequantized bytes. It must run before constants are folded.
void spell_out_quantization(Graph& graph);

// Makes activations unsigned, keeps them bytes through the ops that only pick elements, and moves
// steps that are known only at run time in front of their products. It needs folded constants.
void streamline_quantization(Graph& graph);

}  // namespace decant::cpu
