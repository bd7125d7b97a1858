#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "decant/ir/algebra.h"
#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/strided.h"
#include "decant/passes/optimize.h"
#include "decant/passes/recipes.h"

namespace decant {
namespace {

Tensor noise(std::mt19937& random, const Ints& dims, ElementType type = ElementType::f32) {
  Reals numbers(element_count(dims));
  std::ranges::generate(numbers, [&] { return random() % 1024 / 128.0; });
  return convert(Tensor::of(dims, numbers), type);
}

TEST(TransposedRecipe, GivesEveryRangeOfTheTransposedBytes) {
  for (unsigned trial = 0; trial < 200; ++trial) {
    std::mt19937 random(trial);
    Ints dims(1 + random() % 4);
    std::ranges::generate(dims, [&] { return 1 + random() % 5; });
    if (trial % 10 == 0) dims[random() % dims.size()] = 1500;
    Ints order = iota(0, std::ssize(dims));
    std::ranges::shuffle(order, random);
    const ElementType type = trial % 3 == 0 ? ElementType::u4 : ElementType::u8;
    const Tensor weights = noise(random, dims, type);

    const Constant expected = transposed(weights, order);
    const Constant found = *transposed(Constant(weights), order);
    ASSERT_EQ(found, expected);
    const uint64_t offset = random() % found.byte_size();
    std::vector<std::byte> a(1 + random() % (found.byte_size() - offset));
    std::vector<std::byte> b(a.size());
    found.read(offset, a);
    expected.read(offset, b);
    ASSERT_EQ(a, b) << to_string(dims) << " by " << to_string(order);
  }
}

/// One channels-last step that keeps the shape [n, 4, 5, 3].
Expr random_step(std::mt19937& random, Expr x, Expr other) {
  Region& region = x.region();
  const auto axis = static_cast<int64_t>(1 + random() % 3);
  switch (random() % 10) {
    case 0:
      return x + other;
    case 1:
      return x * region.constant(noise(random, random() % 2 == 0 ? Ints{3} : Ints{5, 3})) / 8.0;
    case 2:
      return x - mean(other, {axis}, Axes::keep);
    case 3:
      return x - unsqueeze(mean(other, {1, 2}), {1, 2});
    case 4:
      return build(ops::Softmax, {x}, {{attr::axis, axis}});
    case 5:
      return slice(pad_axis(x, axis, 1, 0), axis, 0, -1);
    case 6: {
      const Exprs halves = split_evenly(concatenate({x, other}, axis), axis, 2);
      return maximum(halves[0], halves[1]);
    }
    default:
      const Attributes window{{attr::kernel, Ints{2, 2}}, {attr::auto_pad, AutoPad::same_upper}};
      return transpose(build(ops::MaxPool, {transpose(x, {0, 3, 1, 2})}, window), {0, 2, 3, 1});
  }
}

TEST(SinkTransposes, LeavesAtMostOnePerInputAndOutput) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Graph graph;
    Region region{Builder(graph)};
    const ValueType type{ElementType::f32, {Dim::symbol("n"), 4, 5, 3}};
    Exprs made{{region, graph.add_parameter("x", type)}};
    for (int step = 0; step < 12; ++step) {
      made.push_back(random_step(random, made.back(), made[random() % made.size()]));
    }
    graph.add_result("y", made.back().value());
    graph.add_result("inner", made[1 + random() % 11].value());

    const Tensors inputs{noise(random, {2, 4, 5, 3})};
    const Tensors expected = interpret(graph, inputs);
    optimize(graph);
    const auto is_transpose = [](const Node& node) { return node.is(ops::Transpose); };
    EXPECT_LE(std::ranges::count_if(graph.nodes(), is_transpose), 3);
    const Tensors found = interpret(graph, inputs);
    for (size_t i = 0; i < found.size(); ++i) {
      ASSERT_EQ(found[i].dims(), expected[i].dims());
      for (int64_t k = 0; k < found[i].size(); ++k) {
        ASSERT_NEAR(found[i].data<float>()[k], expected[i].data<float>()[k], 1e-4);
      }
    }
  }
}

}  // namespace
}  // namespace decant
