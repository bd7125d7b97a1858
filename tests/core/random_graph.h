#pragma once

#include "decant/ir/graph.h"

namespace decant {

struct RandomCase {
  Graph graph;
  Tensors inputs;
};

/// A small f32 graph of continuous ops, some of whose input axes are dynamic. Equal seeds give
/// equal cases.
RandomCase make_random_case(unsigned seed);

}  // namespace decant
