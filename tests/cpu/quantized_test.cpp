#include <cmath>

#include "decant/backends/cpu/kernels/dispatch.h"
#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/backends/cpu/plan/executable.h"
#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/quantization.h"
#include "decant/ir/ops/reduction.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

using enum ElementType;

// Uniform over the whole range of the type, or over its upper `share`.
Tensor integers(TestModel& model, const Ints& dims, ElementType type, float share = 1) {
  const float count = 1 << bit_width(type);
  const float end = is_signed(type) ? count / 2 : count;
  const Tensor numbers = model.random(dims);
  for (float& number : numbers.elements<float>()) {
    number = end - 1 - std::floor(std::abs(number) * share * (count - 0.01f));
  }
  return convert(numbers, type);
}

Value* centered(TestModel& model, Value* bytes, Value* zero_point, ElementType type) {
  return model.subtract(model.convert(bytes, type), model.convert(zero_point, type));
}

Value* dequantized(TestModel& model, const Ints& dims, const Ints& parameter_dims,
                   ElementType type) {
  Value* steps = centered(model, model.constant(integers(model, dims, type)),
                          model.constant(integers(model, parameter_dims, type)), f32);
  return model.multiply(steps, model.weights(parameter_dims));
}

Value* quantize(TestModel& model, Value* x, ElementType type) {
  const double lowest = is_signed(type) ? -128 : 0;
  Value* steps = model.op(ops::Round, {model.divide(x, model.scalar(0.003, f32))});
  steps = model.add(steps, model.scalar(lowest + 100, f32));
  return model.convert(
      model.op(ops::Clamp, {steps}, {{attr::min, lowest}, {attr::max, lowest + 255}}), type);
}

Value* dequantize(TestModel& model, Value* bytes) {
  Value* steps = centered(model, bytes, model.scalar(9, bytes->element()), f32);
  return model.multiply(steps, model.scalar(0.003, f32));
}

TEST(Quantized, BytesPassThroughChains) {
  for (const ElementType type : {u8, i8}) {
    TestModel model;
    model.tolerance = 0;
    Value* x = model.input({7, 37});
    model.inputs[0].data<float>()[5] = NAN;
    model.inputs[0].data<float>()[6] = -INFINITY;
    model.output(quantize(model, x, type));
    model.output(dequantize(model, model.input(integers(model, {5, 19}, type))));
    EXPECT_EQ(model.check(dequantize(model, quantize(model, model.input({100}), type))),
              "elementwise,elementwise,elementwise");
  }
}

TEST(Quantized, AProductQuantizesItsOwnResult) {
  TestModel model;
  Value* y = model.op(ops::MatMul, {model.input({9, 3}), model.weights({3, 21})});
  EXPECT_EQ(model.check(dequantize(model, quantize(model, y, u8))), "matmul");
}

TEST(Quantized, FakeQuantizeByChannel) {
  TestModel model;
  const auto limits = [&](float a, float b) {
    return model.constant(Tensor::of<float>({2, 1}, {a, b}));
  };
  Value* y =
      model.op(ops::FakeQuantize,
               {model.input({2, 90}), limits(-0.5, 0), limits(0.5, 2), limits(0, 3), limits(8, -1)},
               {{attr::levels, 17}});
  model.inputs[0].data<float>()[3] = 0.09375f;  // a tie
  model.inputs[0].data<float>()[4] = NAN;
  EXPECT_EQ(model.check(y), "elementwise");
}

TEST(Quantized, IntegerProductsAreExactBeyondWhatFloatsHold) {
  for (const int64_t rows : {1, 5, 61}) {
    TestModel model;
    model.tolerance = 0;
    Value* left = centered(model, model.input(integers(model, {rows, 2001}, u8, 0.1f)),
                           model.input(Tensor::of<uint8_t>({}, {3})), i32);
    Value* right = centered(model, model.constant(integers(model, {2001, 37}, u8, 0.1f)),
                            model.constant(integers(model, {37}, u8)), i32);
    const std::string kernels =
        model.check(model.convert(model.op(ops::MatMul, {left, right}), f32));
    EXPECT_TRUE(kernels.ends_with("matmul integer")) << kernels;
  }
}

TEST(Quantized, IntegerConvolutionsAreExact) {
  for (const auto& [channels, type] : {std::pair{28, f32}, {65, f64}}) {
    TestModel model;
    model.tolerance = 0;
    Value* x = centered(model, model.input(integers(model, {1, channels, 24, 24}, u8)),
                        model.scalar(2, u8), type);
    Value* weights = model.convert(model.constant(integers(model, {70, channels, 3, 3}, i8)), type);
    Value* y = model.op(ops::Convolution, {x, weights}, {{attr::pads_begin, {1, 1}}});
    const std::string kernels = model.check(model.convert(model.convert(y, i32), f32));
    EXPECT_NE(kernels.find("convolution integer"), std::string::npos) << kernels;
  }
}

TEST(Quantized, DequantizedOperandsMultiplyAsIntegers) {
  TestModel model;
  Value* x = dequantize(model, model.input(integers(model, {2, 33, 9, 9}, i8)));
  Value* y = model.op(ops::Convolution, {x, dequantized(model, {21, 33, 3, 3}, {21, 1, 1, 1}, i8)},
                      {{attr::strides, {2, 2}}});
  const std::string kernels =
      model.check(model.op(ops::Relu, {model.add(y, model.weights({21, 1, 1}))}));
  EXPECT_NE(kernels.find("convolution integer"), std::string::npos) << kernels;
}

// Steps are powers of two, so floats compute these networks exactly, and no rounding can differ.
class ExactNetwork : public TestModel {
 public:
  explicit ExactNetwork(ElementType activations) : activations_(activations) { tolerance = 0; }

  Value* rounded(Value* x, double step, double zero_point) {
    const double lowest = is_signed(activations_) ? -128 : 0;
    Value* zero = scalar(lowest + zero_point, f32);
    Value* levels = add(op(ops::Round, {divide(x, scalar(step, f32))}), zero);
    levels = op(ops::Clamp, {levels}, {{attr::min, lowest}, {attr::max, lowest + 255}});
    return multiply(subtract(convert(convert(levels, activations_), f32), zero), scalar(step, f32));
  }

  Value* coarse(const Ints& dims) {
    return multiply(convert(constant(integers(*this, dims, i4)), f32), scalar(0.25, f32));
  }

  Value* filters(const Ints& dims, bool centered) {
    Value* codes = convert(constant(integers(*this, dims, centered ? i8 : u8)), f32);
    if (!centered) codes = subtract(codes, scalar(119, f32));
    return multiply(codes, scalar(1.0 / 512, f32));
  }

  Value* convolve(Value* x, int64_t count, int64_t kernel, int64_t stride, bool centered) {
    const Ints pads{kernel / 2, kernel / 2};
    Value* weights = filters({count, x->shape()[1].value(), kernel, kernel}, centered);
    const Attributes window{
        {attr::pads_begin, pads}, {attr::pads_end, pads}, {attr::strides, {stride, stride}}};
    return add(op(ops::Convolution, {x, weights}, window), coarse({count, 1, 1}));
  }

 private:
  ElementType activations_;
};

TEST(Quantized, ResidualNetworksStayBytesThroughout) {
  for (const int64_t channels : {11, 16, 34, 64, 83}) {
    SCOPED_TRACE(channels);
    const bool centered = channels != 16 && channels != 83;
    ExactNetwork model(channels < 40 ? i8 : u8);
    Value* x = model.rounded(model.input({2, 3, 21, 18}), 1.0 / 64, 131);
    x = model.rounded(model.op(ops::Relu, {model.convolve(x, channels, 5, 2, centered)}), 1.0 / 32,
                      7);
    x = model.op(ops::MaxPool, {x}, {{attr::kernel, {3, 3}}, {attr::pads_begin, {1, 0}}});
    x = model.rounded(x, 1.0 / 32, 7);
    Value* y = model.rounded(model.convolve(x, channels + 1, 3, 1, centered), 0.25, 101);
    y = model.rounded(model.multiply(y, model.coarse({channels + 1, 1, 1})), 0.5, 128);
    y = model.rounded(model.convolve(y, channels, 1, 1, centered), 0.5, 90);
    y = model.rounded(model.op(ops::Relu, {model.add(y, x)}), 0.25, 0);
    EXPECT_EQ(model.check(model.convolve(y, 9, 1, 2, centered)),
              "elementwise,copy,convolution integer,pool,convolution integer,convolution integer,"
              "convolution integer,copy");
  }
}

// Any value may be read by any later layer, which tries the limits of every fusion.
TEST(Quantized, RandomNetworks) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 generator(seed);
    const auto one_in = [&](unsigned count) { return generator() % count == 0; };
    const int64_t channels = 9 + generator() % 24;
    ExactNetwork model(one_in(2) ? i8 : u8);
    Values rounded{model.rounded(model.input({1, channels, 5, 4}), 1.0 / 32, 100)};
    const auto earlier = [&] {
      return one_in(2) ? rounded.back() : rounded[generator() % rounded.size()];
    };
    for (int layer = 0; layer < 7; ++layer) {
      const Attributes window{{attr::pads_begin, {1, 1}}, {attr::pads_end, {1, 1}}};
      Value* y = earlier();
      if (one_in(2)) {
        y = model.convolve(y, channels, one_in(3) ? 3 : 1, 1, one_in(2));
      } else if (one_in(3)) {
        y = model.op(ops::GroupConvolution, {y, model.filters({channels, 1, 1, 3, 3}, true)},
                     window);
      } else if (one_in(2)) {
        y = model.op(ops::MaxPool, {y}, Attributes(window).set({attr::kernel, {3, 3}}));
      }
      if (one_in(2)) y = model.add(y, earlier());
      if (one_in(2)) y = model.op(ops::Relu, {y});
      if (one_in(8)) model.output(y);
      rounded.push_back(model.rounded(y, one_in(2) ? 1.0 / 32 : 1.0 / 16, one_in(2) ? 100 : 3));
    }
    model.check(rounded.back());
  }
}

TEST(Quantized, DepthwiseConvolutionsMultiplyBytes) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 generator(seed);
    const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(generator() % most); };
    const int64_t channels = 1 + up_to(seed % 4 == 0 ? 20 : 200);
    Ints dims{up_to(2), channels}, filter_dims{channels, 1, 1}, strides, dilations, before, after;
    for (int axis = seed % 8 == 7 ? 1 : 0; axis < 2; ++axis) {
      filter_dims.push_back(up_to(seed % 3 == 0 ? 9 : 5));
      strides.push_back(up_to(3));
      dilations.push_back(up_to(2));
      before.push_back(up_to(4) - 1);
      after.push_back(up_to(4) - 1);
      dims.push_back((filter_dims.back() - 1) * dilations.back() + up_to(16));
    }
    ExactNetwork model(seed % 4 < 2 ? i8 : u8);
    Value* x = model.rounded(model.input(dims), 1.0 / 128, 120);
    Value* y = model.op(ops::GroupConvolution, {x, model.filters(filter_dims, true)},
                        {{attr::strides, strides},
                         {attr::dilations, dilations},
                         {attr::pads_begin, before},
                         {attr::pads_end, after}});
    const std::string kernels = model.check(seed % 5 == 0 ? y : model.rounded(y, 1.0 / 128, 99));
    if (element_count(filter_dims) <= 256) continue;  // So few weights are folded into floats.
    EXPECT_NE(kernels.find("depthwise integer"), std::string::npos) << kernels;
  }
}

TEST(Quantized, FunctionsOfOneByteAreTables) {
  for (const ElementType type : {u8, i8}) {
    for (const int64_t count : {1, 63, 64, 4099}) {
      TestModel model;
      model.tolerance = 0;
      Value* x = dequantize(model, model.input(integers(model, {count}, type)));
      Value* gate = dequantize(model, quantize(model, model.op(ops::Tanh, {x}), type));
      EXPECT_EQ(model.check(quantize(model, model.multiply(x, gate), type)), "table");
    }
  }
}

TEST(Quantized, ATableEndsWhereItsBytesAreNeeded) {
  TestModel model;
  Value* x = dequantize(model, model.input(integers(model, {300}, u8)));
  Value* between = quantize(model, model.op(ops::Negative, {x}), u8);
  model.output(between);
  EXPECT_EQ(model.check(quantize(model, model.op(ops::Abs, {dequantize(model, between)}), u8)),
            "table,table");
}

TEST(Quantized, ConcatenationsOfLikeAndUnlikeBytes) {
  for (const double step : {1.0 / 32, 1.0 / 16}) {
    ExactNetwork model(i8);
    Value* x = model.rounded(model.input({2, 19, 5, 4}), 1.0 / 32, 100);
    Value* y = model.rounded(model.convolve(x, 7, 3, 1, true), step, 100);
    Value* both = model.rounded(model.concat({x, y}, 1), 1.0 / 32, 100);
    model.check(model.convolve(both, 9, 1, 1, true));
  }
}

TEST(Quantized, ChannelsAreScaledAveragedAndGatedAsBytes) {
  for (const auto& [channels, width] : {std::pair{16, 1}, {19, 4}, {77, 32}}) {
    ExactNetwork model(u8);
    Value* bytes = model.input(integers(model, {2, channels, 8, width}, u8));
    Value* x = model.multiply(centered(model, bytes, model.scalar(90, u8), f32),
                              model.scalar(1.0 / 64, f32));
    Value* scaled = model.rounded(model.multiply(x, model.coarse({channels, 1, 1})), 1.0 / 32, 120);
    Value* y = model.rounded(model.add(scaled, model.coarse({channels, 1, 1})), 1.0 / 16, 20);
    Value* means = model.op(ops::ReduceMean, {y, model.ints({2, 3})}, {{attr::keep_dims, true}});
    Value* gate = model.rounded(means, 1.0 / 64, 3);
    const std::string kernels = model.check(model.rounded(model.multiply(gate, y), 1.0 / 32, 50));
    EXPECT_TRUE(kernels.starts_with("copy,scaling of bytes,mean of bytes,")) << kernels;
    EXPECT_TRUE(kernels.ends_with("scaling of bytes,elementwise,copy")) << kernels;
  }
}

TEST(Quantized, BytesArePaddedWithTheirZeroPoint) {
  ExactNetwork model(i8);
  Value* x = model.rounded(model.input({1, 19, 5, 4}), 1.0 / 32, 100);
  x = model.op(ops::Pad, {x, model.ints({0, 0, 1, 2}), model.ints({0, 0, 2, 1})},
               {{attr::pad_mode, PadMode::constant}});
  x = model.op(ops::MaxPool, {x}, {{attr::kernel, {2, 2}}});
  const std::string kernels = model.check(model.convolve(x, 9, 1, 1, true));
  EXPECT_NE(kernels.find("convolution integer"), std::string::npos) << kernels;
}

TEST(Quantized, EveryRaggedTileOfBytes) {
  for (int64_t rows = 1; rows <= 13; ++rows) {
    ExactNetwork model(u8);
    for (const int64_t columns : {1, 8, 15, 17, 33, 48, 64, 70}) {
      const int64_t depth = 3 * rows + columns % 7;
      Value* x = model.rounded(model.input({rows, depth}), 1.0 / 128, 127);
      const auto product = [&] {
        return model.op(ops::MatMul, {x, model.filters({depth, columns}, rows % 2 == 0)});
      };
      Value* other = model.rounded(model.input({rows, columns}), 1.0 / 64, 77);
      model.output(model.op(ops::Abs, {model.add(product(), other)}));
      model.output(model.rounded(model.add(product(), other), 1.0 / 64, 111));
    }
    model.check();
  }
}

TEST(Quantized, ParametersMayComeAtRunTime) {
  for (const ElementType type : {u8, i8}) {
    TestModel model;
    Value* left = centered(model, model.input(integers(model, {2, 9, 50}, type)),
                           model.input(integers(model, {}, type)), i32);
    Value* right = model.convert(model.constant(integers(model, {50, 37}, i8)), i32);
    Value* y = model.convert(model.op(ops::MatMul, {left, right}), f32);
    y = model.multiply(y, model.multiply(model.input(Ints{}), model.weights({37})));
    const std::string kernels =
        model.check(model.op(ops::Gelu, {model.add(y, model.weights({37}))}));
    EXPECT_TRUE(kernels.ends_with("matmul integer")) << kernels;
  }
}

TEST(Quantized, FakeQuantizedOperandsMultiplyAsIntegers) {
  TestModel model;
  const auto fake = [&](Value* x, double low, double high, int64_t levels) {
    const Values limits{model.scalar(low, f32), model.scalar(high, f32)};
    return model.op(ops::FakeQuantize, {x, limits[0], limits[1], limits[0], limits[1]},
                    {{attr::levels, levels}});
  };
  Value* y = model.op(ops::MatMul, {fake(model.input({7, 40}), -1, 127.0 / 128, 256),
                                    fake(model.weights({40, 19}), -127.0 / 128, 127.0 / 128, 255)});
  model.tolerance = 1e-6f;
  EXPECT_EQ(model.check(fake(model.op(ops::Relu, {y}), 0, 255.0 / 32, 256)),
            "elementwise,matmul integer,elementwise");
}

TEST(Quantized, WeightsStayCompressed) {
  for (const ElementType type : {u8, i8, u4, i4}) {
    for (const int64_t rows : {1, 2, 3, 20}) {
      TestModel model;
      model.output(model.op(ops::MatMul,
                            {model.input({rows, 901}), dequantized(model, {901, 75}, {75}, type)}));
      Value* blocks = model.reshape(dequantized(model, {37, 40, 24}, {37, 40, 1}, type), {37, 960});
      model.output(
          model.op(ops::MatMul, {model.input({rows, 960}), blocks}, {{attr::transpose_b, true}}));
      EXPECT_EQ(model.check(), "matmul compressed,matmul compressed");
    }
  }
}

TEST(Quantized, WeightsWithOtherParametersAreExpanded) {
  TestModel model;
  EXPECT_EQ(model.check(model.op(
                ops::MatMul, {model.input({3, 90}), dequantized(model, {90, 75}, {90, 1}, i8)})),
            "matmul");
}

// Where the processor lacks the instruction, an emulation of it runs.
TEST(Bf16, ProductsAreThoseOfTheRoundedOperands) {
  const auto build = [](TestModel& model, bool round) {
    const auto operand = [&](const Ints& dims) {
      const Tensor numbers = model.random(dims);
      return round ? convert(convert(numbers, bf16), f32) : numbers;
    };
    Value* y = model.op(ops::MatMul,
                        {model.input(operand({53, 1701})), model.constant(operand({1701, 45}))});
    model.output(model.op(ops::Gelu, {model.add(y, model.weights({45}))}));
    model.output(model.op(ops::Convolution, {model.input(operand({1, 7, 19, 9})),
                                             model.constant(operand({20, 7, 5, 3}))}));
    model.output(model.op(ops::Convolution, {model.input(operand({2, 22, 9, 9})),
                                             model.constant(operand({20, 22, 2, 3}))}));
    y = model.op(ops::Convolution,
                 {model.input(operand({1, 17, 9, 9})), model.constant(operand({70, 17, 1, 1}))});
    model.output(model.op(ops::GroupConvolution, {y, model.weights({70, 1, 1, 3, 3})}));
    model.output(model.op(
        ops::Convolution,
        {model.input(operand({1, 34, 9, 9})), model.constant(operand({20, 34, 3, 3}))},
        {{attr::dilations, {8, 8}}, {attr::pads_begin, {8, 8}}, {attr::pads_end, {8, 8}}}));
  };
  TestModel model;
  TestModel rounded;
  build(model, false);
  build(rounded, true);
  const Tensors expected = interpret(rounded.graph(), rounded.inputs);
  const std::shared_ptr<ThreadPool> pool = ThreadPool::shared(2);
  for (const Kernels* kernels : supported_kernels()) {
    SCOPED_TRACE(kernels->name);
    const auto executable =
        make_executable(lower(model.graph(), {*kernels, *pool}, true), *kernels, pool);
    expect_close(executable->create_request()->run(model.inputs, nullptr), expected);
  }
}

}  // namespace
}  // namespace decant::cpu
