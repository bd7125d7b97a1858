#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>

#include "decant/backends/plugin/plugin.h"
#include "decant/ir/builder.h"

namespace decant::cpu {

// A graph under construction, with the inputs to run it on.
class TestModel : public Builder {
 public:
  explicit TestModel(unsigned seed = std::mt19937::default_seed)
      : Builder(graph_), generator_(seed) {}

  // Uniform in [-1, 1].
  Tensor random(const Ints& dims);
  Value* weights(const Ints& dims) { return constant(random(dims)); }

  Value* input(const Ints& dims) { return input(random(dims)); }
  Value* input(const Tensor& contents) { return input(contents, contents.dims()); }
  Value* input(const Tensor& contents, const Shape& declared);
  // An input of which only the rank is declared.
  Value* dynamic_input(const Ints& dims) {
    return input(random(dims), Shape::unknown_of_rank(std::ssize(dims)));
  }
  void output(Value* value);

  std::unique_ptr<Executable> compile(const Config& overrides = {}) const;

  // Runs the graph on every instruction set, with one thread and with several, and expects what
  // the reference gives. Returns the names of the kernels that ran, between commas.
  std::string check();
  std::string check(Value* result);

  Tensors inputs;
  // Relative to the largest output.
  float tolerance = 1e-5f;

 private:
  Graph graph_;
  std::mt19937 generator_;
};

// Floats must be within `tolerance` of the largest finite one; all else must be equal.
void expect_close(const Tensors& actual, const Tensors& expected, float tolerance = 1e-5f);

}  // namespace decant::cpu
