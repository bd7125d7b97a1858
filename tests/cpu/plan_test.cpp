#include <thread>

#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

// Applies one op that only moves elements, drawn at random.
Value* move_randomly(TestModel& model, Value* x, std::mt19937& generator) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(generator() % limit); };
  const Ints dims = x->shape().to_ints();
  const int64_t axis = below(x->rank());
  Ints list(dims.size(), 0);
  switch (below(element_count(dims) > 20000 ? 4 : 8)) {
    case 0:
      list = iota(0, x->rank());
      std::ranges::shuffle(list, generator);
      return model.transpose(x, list);
    case 1:
      list = dims;
      list[axis] = 1;
      list[below(x->rank())] *= dims[axis];
      return model.reshape(x, list);
    case 2:
      return model.op(ops::Slice, {x, model.ints({-1}), model.ints({-1000}),
                                   model.ints({-1 - below(2)}), model.ints({axis})});
    case 3:
      if (dims[axis] < 2) return x;
      return model.node(ops::VariadicSplit, {x, model.integer(axis), model.ints({1, -1})})
          ->output(1);
    case 4:
      return model.concat({x, model.slice(x, axis, 0, below(3)), x}, axis);
    case 5:
      std::ranges::generate(list, [&] { return 1 + below(2); });
      return model.op(ops::Tile, {x, model.ints(list)});
    case 6:
      std::ranges::transform(dims, list.begin(),
                             [&](int64_t size) { return below(std::min<int64_t>(size, 3)); });
      return model.op(ops::Pad, {x, model.ints(list), model.ints(list), model.scalar_like(1, x)},
                      {{attr::pad_mode, static_cast<PadMode>(below(4))}});
    default:
      return model.gather(x, model.input(Tensor::of<int32_t>({3}, {-1, 0, 0})), axis);
  }
}

TEST(Views, RandomChainsOfMovements) {
  using enum ElementType;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 generator(seed);
    TestModel model;
    const Tensor numbers = Tensor::of({3, 4, 6, 35}, iota(0, int64_t{3} * 4 * 6 * 35));
    Value* x = model.input(convert(numbers, std::array{f32, f32, u8, i16, i64}[seed % 5]));
    for (int step = 0; step < 5; ++step) {
      x = move_randomly(model, x, generator);
    }
    model.tolerance = 0;
    EXPECT_EQ(model.check(x).find("reference"), std::string::npos);
  }
}

TEST(Indexing, GathersAndScattersByCoordinates) {
  for (const ElementType type : {ElementType::i32, ElementType::i64}) {
    TestModel model;
    model.tolerance = 0;
    const auto indices = [&](const Ints& dims) {
      return model.input(convert(Tensor::of(dims, Ints{2, -1, 0, 1, -3, 2, 1, 0}), type));
    };
    Value* x = model.transpose(model.input({5, 4, 3}), {2, 1, 0});
    model.output(model.op(ops::GatherElements, {x, indices({2, 4, 1})}, {{attr::axis, -1}}));
    model.output(model.op(ops::GatherND, {x, indices({2, 2, 2})}));
    const std::string kernels =
        model.check(model.op(ops::ScatterNDUpdate, {x, indices({4, 2}), model.input({4, 5})}));
    EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
  }
}

TEST(Plan, ShapeArithmeticLeavesNoSteps) {
  TestModel model;
  Value* x = model.dynamic_input({4, 6, 5});
  Value* rows = model.multiply(model.sizes_of(x, {0}), model.sizes_of(x, {1}));
  Value* scale = model.op(ops::Sqrt, {model.convert(rows, ElementType::f32)});
  Value* flat = model.reshape(x, model.concat({rows, model.ints({-1})}, 0));
  EXPECT_EQ(model.check(model.divide(flat, scale)), "elementwise");
}

TEST(Plan, ShapesMayDependOnData) {
  TestModel model;
  Value* x = model.dynamic_input({40});
  Value* doubled = model.add(x, x);
  Value* found = model.op(ops::NonZero, {model.op(ops::Relu, {x})});
  model.output(model.op(ops::Tanh, {model.gather(doubled, found, 0)}));
  model.output(model.reshape(doubled, model.input(Tensor::of<int64_t>({2}, {2, -1}))));
  model.output(model.reshape(doubled, model.shape_of(x)));
  model.check();

  const auto executable = model.compile();
  const auto request = executable->create_request();
  for (const int64_t length : {40, 40, 0, 8, 40}) {
    model.inputs[0] = model.random({length});
    expect_close(request->run(model.inputs, nullptr), interpret(model.graph(), model.inputs));
  }
}

TEST(Plan, OutputsShareMemoryWithNothing) {
  TestModel model;
  Value* x = model.input({6});
  Value* y = model.op(ops::Exp, {x});
  for (Value* result :
       {x, x, model.weights({6}), y, y, model.reshape(y, {2, 3}), model.shape_of(x)}) {
    model.output(result);
  }
  const Tensors expected = interpret(model.graph(), model.inputs);
  Tensors kept;
  std::ranges::transform(expected, std::back_inserter(kept), &Tensor::clone);
  const auto executable = model.compile();
  const auto request = executable->create_request();
  for (size_t index = 0; index < kept.size(); ++index) {
    const Tensors outputs = request->run(model.inputs, nullptr);
    expect_close(outputs, kept);
    std::ranges::fill(outputs[index].bytes(), std::byte{7});
    for (size_t other = 0; other < index; ++other) {
      expect_close({outputs[other]}, {kept[other]});
    }
  }
}

TEST(Plan, StringsUnknownRanksAndEmptyTensors) {
  TestModel model;
  Value* words = model.input(Tensor::of<std::string>({2}, {"decant", "pour"}));
  model.output(words);
  model.output(model.concat({words, words}, 0));
  model.output(model.op(ops::Relu, {model.input(model.random({2, 3}), Shape::unranked())}));
  model.output(model.op(ops::MatMul, {model.input({0, 3}), model.weights({3, 2})}));
  model.check(model.concat({model.input({0, 2}), model.input({3, 2})}, 0));
}

TEST(Plan, AnIndexOutOfRangeIsAnErrorThatNamesTheNode) {
  TestModel model;
  model.name = "lookup";
  model.output(
      model.gather(model.weights({5, 3}), model.input(Tensor::of<int64_t>({2}, {1, 5})), 0));
  try {
    model.compile()->create_request()->run(model.inputs, nullptr);
    FAIL() << "the index was accepted";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "node 'lookup': the index 5 is out of range for an axis of size 5");
  }
}

TEST(Plan, RequestsRunAtOnceWithMoreShapesThanTheCacheHolds) {
  TestModel model;
  Value* x = model.dynamic_input({1, 80});
  model.output(
      model.op(ops::Gelu, {model.op(ops::MatMul, {model.add(x, x), model.weights({80, 90})})}));
  Tensors inputs;
  for (int64_t rows = 1; rows <= 100; ++rows) {
    inputs.push_back(model.random({rows, 80}));
  }
  for (const char* hint : {"LATENCY", "THROUGHPUT"}) {
    const auto executable = model.compile({{"PERFORMANCE_HINT", hint}});
    const auto run_all = [&] {
      const auto request = executable->create_request();
      for (const Tensor& input : inputs) {
        expect_close(request->run({&input, 1}, nullptr), interpret(model.graph(), {&input, 1}));
      }
    };
    std::thread other(run_all);
    run_all();
    other.join();
  }
}

TEST(Plugin, RefusesBadProperties) {
  TestModel model;
  model.output(model.input({1}));
  for (const auto& [name, value] : Config{{"CPU_INSTRUCTION_SET", "mmx"},
                                          {"INFERENCE_NUM_THREADS", "-2"},
                                          {"INFERENCE_PRECISION_HINT", "i1"},
                                          {"PERFORMANCE_HINT", "FAST"}}) {
    EXPECT_THROW(model.compile({{name, value}}), UsageError) << name;
  }
}

}  // namespace
}  // namespace decant::cpu
