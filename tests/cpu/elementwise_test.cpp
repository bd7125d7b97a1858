#include "decant/ir/ops/elementwise.h"

#include <cmath>

#include "decant/backends/cpu/kernels/dispatch.h"
#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/reduction.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

const std::vector<float> kSpecial = {0.0f, -0.0f,  1,      -1,   INFINITY, -INFINITY,
                                     NAN,  1e-30f, 1e-41f, 2.5f, 3e38f,    -3e38f};

std::vector<float> sweep() {
  std::vector<float> numbers = kSpecial;
  for (int step = -7000; step <= 2400; ++step) {
    const float magnitude = std::exp(0.002f * step);
    numbers.insert(numbers.end(), {magnitude, -magnitude});
  }
  return numbers;
}

TEST(Elementwise, FunctionsAreAccurateAtEveryPoint) {
  struct Case {
    const OpDef& op;
    Attributes attrs;
    float absolute = 0;  // allowed beside a relative error of 1e-6
  };
  const Case cases[] = {
      {ops::Exp, {}, 2e-45f},
      {ops::Tanh},
      {ops::Erf},
      {ops::Sigmoid, {}, 1e-9f},
      {ops::Swish, {}, 1e-8f},
      {ops::Gelu, {}, 2e-7f},
      {ops::HSigmoid},
      {ops::Gelu, {{attr::approximation_mode, GeluMode::tanh}}, 5e-8f},
      {ops::HSwish},
      {ops::Elu, {{attr::alpha, 0.5}}},
      {ops::Relu},
      {ops::Clamp, {{attr::min, -2.0}, {attr::max, 6.0}}},
      {ops::Sqrt},
      {ops::Abs},
      {ops::Negative},
      {ops::Floor},
      {ops::Ceiling},
      {ops::Round},
      {ops::Log},
      {ops::Sin},
      {ops::Cos},
      {ops::SoftPlus, {}, 2e-45f},
      {ops::Mish, {}, 1e-42f},
  };
  const std::vector<float> numbers = sweep();
  for (const auto& [op, attrs, absolute] : cases) {
    TestModel model;
    model.output(model.op(op, {model.input(Tensor::of({std::ssize(numbers)}, numbers))}, attrs));
    const Tensor expected = compute(op, model.inputs, attrs);
    for (const Kernels* kernels : supported_kernels()) {
      const auto executable = model.compile({{"CPU_INSTRUCTION_SET", kernels->name}});
      const Tensor actual = executable->create_request()->run(model.inputs, nullptr)[0];
      for (size_t index = 0; index < numbers.size(); ++index) {
        const float want = expected.data<float>()[index];
        const float got = actual.data<float>()[index];
        const bool close =
            std::isfinite(want) && std::abs(got - want) <= absolute + 1e-6f * std::abs(want);
        ASSERT_TRUE(close || got == want || (std::isnan(got) && std::isnan(want)))
            << kernels->name << " " << op.name << "(" << numbers[index] << ") is " << got
            << ", not " << want;
      }
    }
  }
}

TEST(Elementwise, BinaryOpsTreatSpecialValuesAsTheReferenceDoes) {
  const int64_t count = std::ssize(kSpecial);
  for (const OpDef* op : {&ops::Add, &ops::Subtract, &ops::Multiply, &ops::Divide, &ops::Maximum,
                          &ops::Minimum, &ops::PRelu, &ops::SquaredDifference}) {
    SCOPED_TRACE(op->name);
    TestModel model;
    model.tolerance = 0;
    Value* column = model.input(Tensor::of({count, 1}, kSpecial));
    Value* row = model.input(Tensor::of({count}, kSpecial));
    model.output(model.op(*op, {column, row}));
    EXPECT_EQ(model.check(model.op(*op, {row, column})), "elementwise,elementwise");
  }
}

TEST(Elementwise, MasksAndIndicesHaveLoopsOfTheirOwn) {
  using enum ElementType;
  for (const ElementType type : {f32, i32, i64}) {
    TestModel model;
    model.tolerance = 0;
    const int64_t count = std::ssize(kSpecial);
    Value* column = model.input(convert(Tensor::of({count, 1}, kSpecial), type));
    Value* row = model.input(convert(Tensor::of({count}, kSpecial), type));
    Value* mask = model.op(ops::Less, {column, row});
    for (const OpDef* op : {&ops::Equal, &ops::NotEqual, &ops::LessEqual, &ops::Greater,
                            &ops::GreaterEqual, &ops::Add, &ops::Subtract, &ops::Multiply}) {
      model.output(model.op(*op, {column, row}));
    }
    for (const OpDef* op : {&ops::LogicalAnd, &ops::LogicalOr, &ops::LogicalXor}) {
      model.output(
          model.op(*op, {model.op(ops::LogicalNot, {mask}), model.transpose(mask, {1, 0})}));
    }
    for (const ElementType target : {f32, i32, i64, boolean}) {
      model.output(model.convert(type == f32 ? mask : row, target));
    }
    const std::string kernels = model.check(model.op(ops::Select, {mask, row, column}));
    EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
  }
}

TEST(Rows, LogSoftmaxAndArgMaxAlongEachAxis) {
  for (const int64_t axis : {0, 1, 2}) {
    TestModel model;
    Value* x = model.input({3, 23, 75});
    float* numbers = model.inputs[0].data<float>();
    std::ranges::copy(kSpecial, numbers + 100);
    numbers[900] = numbers[910] = 5;
    const Node* best =
        model.node(ops::TopK, {x, model.integer(1)},
                   {{attr::axis, axis}, {attr::index_element_type, ElementType::i64}});
    model.output(best->output(0));
    model.output(best->output(1));
    Value* moderate = model.op(ops::Clamp, {x}, {{attr::min, -90.0}, {attr::max, 9.0}});
    const std::string kernels =
        model.check(model.op(ops::LogSoftmax, {moderate}, {{attr::axis, axis}}));
    EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
  }
}

TEST(Elementwise, HalfPrecisionIsComputedInF32) {
  for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
    TestModel half;
    TestModel wide;
    const auto build = [&](TestModel& model, ElementType own) {
      const auto numbers = [&](const Ints& dims) {
        return convert(convert(model.random(dims), type), own);
      };
      Value* y = model.op(ops::MatMul,
                          {model.input(numbers({2, 9, 70})), model.constant(numbers({70, 33}))});
      y = model.transpose(model.op(ops::Tanh, {y}), {0, 2, 1});
      model.output(model.convert(model.op(ops::Softmax, {y}, {{attr::axis, 2}}), ElementType::f32));
      model.output(model.op(ops::Floor, {model.convert(y, type)}));
    };
    build(half, type);
    build(wide, ElementType::f32);
    std::vector<StepProfile> steps;
    expect_close(half.compile()->create_request()->run(half.inputs, &steps),
                 interpret(wide.graph(), wide.inputs));
    EXPECT_EQ(std::ranges::count(steps, "matmul", &StepProfile::kernel), 1);
  }
}

TEST(Elementwise, ChainsRunAsOneStep) {
  for (const int64_t width : {1, 5, 37, 2500}) {
    TestModel model;
    Value* x = model.input({3, 7, width});
    Value* y = model.subtract(model.input({7, 1}), model.op(ops::Tanh, {x}));
    y = model.op(ops::Power,
                 {model.multiply(y, model.input({3, 1, width})), model.scalar_like(3, y)});
    EXPECT_EQ(model.check(model.op(ops::Maximum, {x, y})), "elementwise");
  }
}

TEST(Elementwise, InputsMayLieAnyWay) {
  TestModel model;
  Value* a = model.transpose(model.input({9, 4, 35}), {2, 0, 1});
  Value* b = model.expand(model.input({35, 1, 1}), model.ints({35, 9, 4}));
  model.output(model.op(ops::Sigmoid, {b}));
  model.output(model.op(ops::Exp, {model.slice(model.input({6, 50}), 1, 3, 44)}));
  model.check(model.multiply(model.add(a, model.input({35, 9, 4})), b));
}

TEST(Elementwise, SelectBroadcasts) {
  TestModel model;
  Value* condition =
      model.op(ops::Less, {model.input({9, 1, 21}), model.scalar(0, ElementType::f32)});
  model.output(
      model.op(ops::Select, {condition, model.integer(-1), model.integer(int64_t{1} << 60)}));
  Value* x = model.transpose(model.input({21, 5, 9}), {2, 1, 0});
  EXPECT_NE(
      model.check(model.op(ops::Select, {condition, x, model.input({5, 1})})).find("scalar,scalar"),
      std::string::npos);
}

TEST(Reduction, AnyAxesOfAnyLayout) {
  const std::vector<Ints> all_axes = {{}, {0}, {1}, {-1}, {2, 3}, {0, 2}, {1, 3}, {0, 1, 2, 3}};
  for (const OpDef* op : {&ops::ReduceSum, &ops::ReduceMean, &ops::ReduceMax, &ops::ReduceMin}) {
    for (const Ints& order : {Ints{0, 1, 2, 3}, Ints{0, 3, 1, 2}}) {
      TestModel model;
      Value* x = model.transpose(model.input({3, 1, 300, 75}), order);
      for (const Ints& axes : all_axes) {
        model.output(model.op(*op, {x, model.ints(axes)}, {{attr::keep_dims, axes.size() == 2}}));
      }
      model.check();
      model.inputs[0].data<float>()[77] = NAN;
      EXPECT_EQ(model.check().find("reference"), std::string::npos);
    }
  }
}

TEST(Normalization, SoftmaxAlongAnyAxis) {
  for (const int64_t length : {1, 7, 64, 131}) {
    TestModel model;
    Value* x = model.multiply(model.input({6, 5, length}), model.scalar(20, ElementType::f32));
    float* numbers = model.inputs[0].data<float>();
    numbers[0] = NAN;
    numbers[length] = INFINITY;
    numbers[2 * length] = -INFINITY;
    std::fill_n(numbers + 3 * length, length, -INFINITY);
    for (const int64_t axis : {0, 1, -1}) {
      model.output(model.op(ops::Softmax, {x}, {{attr::axis, axis}}));
    }
    model.check();
  }
}

TEST(Normalization, LayerNormIsOneStep) {
  for (const int64_t length : {3, 32, 101}) {
    TestModel model;
    Value* y = model.op(ops::MVN, {model.input({2, 7, length}), model.ints({-1})},
                        {{attr::epsilon, 1e-5}});
    y = model.add(model.multiply(y, model.weights({length})), model.weights({length}));
    EXPECT_EQ(model.check(y), "normalization");
  }
}

TEST(Normalization, AnyAxes) {
  for (const Ints& axes : {Ints{1}, {2, 3}, {3, 0}}) {
    TestModel model;
    model.check(model.op(ops::MVN, {model.input({3, 9, 5, 11}), model.ints(axes)},
                         {{attr::epsilon, 0.1}, {attr::eps_mode, EpsMode::outside_sqrt}}));
  }
}

}  // namespace
}  // namespace decant::cpu
