#include "decant/ir/ops/convolution.h"

#include <cmath>

#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

Attributes padded(int64_t pad, int64_t stride = 1) {
  return {{attr::pads_begin, {pad, pad}},
          {attr::pads_end, {pad, pad}},
          {attr::strides, {stride, stride}}};
}

Value* biased(TestModel& model, Value* images) {
  Ints dims(images->rank() - 1, 1);
  dims[0] = images->shape()[1].value();
  return model.add(images, model.weights(dims));
}

Value* convolve(TestModel& model, Value* x, int64_t filters, int64_t kernel, int64_t stride = 1) {
  Value* weights = model.weights({filters, x->shape()[1].value(), kernel, kernel});
  return biased(model, model.op(ops::Convolution, {x, weights}, padded(kernel / 2, stride)));
}

Value* depthwise(TestModel& model, Value* x, int64_t kernel, int64_t stride) {
  Value* weights = model.weights({x->shape()[1].value(), 1, 1, kernel, kernel});
  return biased(model, model.op(ops::GroupConvolution, {x, weights}, padded(kernel / 2, stride)));
}

// Images that already lie channels-last, so that no copy shows among the kernels.
Value* images(TestModel& model, const Ints& nchw) {
  return model.transpose(model.input({nchw[0], nchw[2], nchw[3], nchw[1]}), {0, 3, 1, 2});
}

std::string check_images(TestModel& model, Value* result) {
  return model.check(model.transpose(result, {0, 2, 3, 1}));
}

// Draws windows in one to three dimensions, with data that they fit.
struct RandomWindow {
  explicit RandomWindow(unsigned seed) : generator(seed) {
    const int64_t rank = between(1, 3);
    Ints strides, dilations, before, after;
    for (int64_t axis = 0; axis < rank; ++axis) {
      kernel.push_back(between(1, rank == 3 ? 3 : 5));
      strides.push_back(between(1, 3));
      dilations.push_back(between(1, 2));
      before.push_back(between(0, kernel.back() - 1));
      after.push_back(between(0, kernel.back() - 1));
      size.push_back(2 * kernel.back() + between(0, 30 / rank / rank));
    }
    attrs = {{attr::strides, strides},
             {attr::dilations, dilations},
             {attr::pads_begin, before},
             {attr::pads_end, after}};
  }

  int64_t between(int64_t least, int64_t most) { return least + generator() % (most - least + 1); }

  static Ints joined(Ints front, const Ints& back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
  }

  std::mt19937 generator;
  Ints kernel;
  Ints size;
  Attributes attrs;
};

TEST(Convolution, RandomWindows) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    RandomWindow window(seed);
    const bool is_depthwise = seed % 3 == 0;
    const bool is_transposed = seed % 5 == 0;
    const int64_t groups = window.between(1, is_depthwise ? 70 : 3);
    const int64_t channels = is_depthwise ? 1 : window.between(1, 20);
    const int64_t filters = is_depthwise ? 1 : window.between(1, 70);

    TestModel model;
    Value* x = model.input(window.joined({window.between(1, 2), groups * channels}, window.size));
    Value* weights = model.weights(window.joined(
        is_transposed ? Ints{groups, channels, filters} : Ints{groups, filters, channels},
        window.kernel));
    Value* y = model.op(is_transposed ? ops::GroupConvolutionBackpropData : ops::GroupConvolution,
                        {x, weights}, window.attrs);
    y = biased(model, y);
    if (seed % 2 == 0) y = model.add(y, model.input(y->shape().to_ints()));
    const std::string kernels = model.check(model.op(seed % 4 < 2 ? ops::Relu : ops::HSwish, {y}));
    EXPECT_EQ(kernels.find("reference"), std::string::npos) << kernels;
  }
}

TEST(Pooling, RandomWindows) {
  for (unsigned seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    RandomWindow window(seed);
    window.attrs.set({attr::kernel, window.kernel});
    window.attrs.set({attr::rounding_type, static_cast<Rounding>(window.between(0, 2))});
    if (seed % 3 != 0) window.attrs.set({attr::exclude_pad, seed % 3 == 1});
    TestModel model;
    Value* x = model.input(window.joined({2, window.between(1, 80)}, window.size));
    if (seed % 4 == 0) model.inputs[0].data<float>()[seed % 2] = NAN;
    model.check(model.op(seed % 3 == 0 ? ops::MaxPool : ops::AvgPool, {x}, window.attrs));
  }
}

TEST(Convolution, DeepWindowsAreCutAlongTheirDepth) {
  TestModel model;
  Value* y = convolve(model, images(model, {1, 101, 11, 9}), 37, 3, 2);
  EXPECT_EQ(check_images(model, y), "convolution");
}

// Each product is too small to change the bias, and together they do.
TEST(Convolution, ALargeBiasDoesNotSwallowSmallProducts) {
  const auto filled = [](const Ints& dims, float value) {
    Tensor tensor(ElementType::f32, dims);
    std::ranges::fill(tensor.elements<float>(), value);
    return tensor;
  };
  const auto check = [&](const auto& op, const Ints& filters) {
    TestModel model;
    model.tolerance = 2e-7f;
    Value* x = model.input(filled({1, 64, 12, 12}, 1));
    Value* sums = model.op(op, {x, model.constant(filled(filters, 0x1p-25f))});
    model.check(model.add(sums, model.constant(filled({64, 1, 1}, 1))));
  };
  check(ops::Convolution, {64, 64, 1, 1});
  check(ops::GroupConvolution, {64, 1, 1, 5, 5});
}

TEST(Convolution, WinogradTakesAnySizeAndTheWholeTail) {
  for (const Ints& dims : {Ints{1, 64, 28, 28}, {2, 67, 15, 11}, {1, 150, 8, 8}, {3, 32, 35, 31}}) {
    for (const OpDef* activation : {&ops::Relu, &ops::Swish}) {
      TestModel model;
      Value* x = images(model, dims);
      Value* y = model.op(*activation, {model.add(convolve(model, x, dims[1], 3), x)});
      EXPECT_EQ(check_images(model, y), "winograd");
    }
  }
}

TEST(Convolution, WinogradDoesNotSpreadInfinityOrNaN) {
  for (const float poison : {INFINITY, NAN}) {
    TestModel model;
    Value* y = model.op(ops::Relu, {convolve(model, images(model, {1, 48, 16, 16}), 64, 3)});
    model.inputs[0].data<float>()[int64_t{48} * 70] = poison;
    EXPECT_EQ(check_images(model, y), "winograd");
  }
}

TEST(Convolution, WinogradJoinsNarrowGroups) {
  TestModel model;
  Value* y = model.op(ops::GroupConvolution,
                      {images(model, {1, 64, 30, 21}), model.weights({16, 4, 4, 3, 3})}, padded(1));
  EXPECT_EQ(check_images(model, biased(model, y)), "winograd");
  model.inputs[0].data<float>()[3000] = INFINITY;
  model.check();
}

TEST(Convolution, TapsOnThePaddingAreLeftOut) {
  for (const auto& [dilation, stride] : {std::pair{9, 1}, {12, 2}, {40, 1}}) {
    TestModel model;
    Value* y = model.op(ops::GroupConvolution,
                        {images(model, {2, 70, 17, 23}), model.weights({2, 69, 35, 3, 3})},
                        padded(dilation, stride).set({attr::dilations, {dilation, dilation}}));
    y = model.op(ops::Tanh, {model.add(biased(model, y), model.input(y->shape().to_ints()))});
    EXPECT_EQ(model.check(y), "copy,convolution by taps,copy");
  }
}

TEST(Convolution, FewFiltersComputeRunsOfPixelsAndSpreadNoNaN) {
  for (const auto& [width, stride] : {std::pair{24, 1}, {32, 2}, {21, 1}}) {
    TestModel model;
    Value* y = convolve(model, images(model, {2, 11, 9, width}), 2, 5, stride);
    y = model.op(ops::Relu, {model.add(y, model.input(y->shape().to_ints()))});
    EXPECT_EQ(model.check(y), "copy,convolution in runs,copy");
    model.inputs[0].data<float>()[700] = INFINITY;
    model.check();
  }
}

TEST(Normalization, InstancesAndGroupsStayChannelsLast) {
  for (const int64_t groups : {1, 7, 21}) {
    TestModel model;
    Value* x = convolve(model, images(model, {2, 5, 19, 15}), 21, 1);
    x = model.add(x, model.scalar_like(8, x));
    const auto standardize = [&](Value* data, const Ints& axes) {
      return biased(model, model.op(ops::MVN, {data, model.ints(axes)}, {{attr::epsilon, 1e-3}}));
    };
    Value* y = groups == 21 ? standardize(x, {2, 3})
                            : model.reshape(standardize(model.reshape(x, {0, groups, -1}), {2}),
                                            {2, 21, 19, 15});
    y = model.op(ops::Swish, {biased(model, model.multiply(y, model.weights({21, 1, 1})))});
    EXPECT_EQ(model.check(y), "pointwise,statistics,elementwise,copy");
  }
}

TEST(Convolution, ExpansionFusesWithDepthwise) {
  for (const int64_t kernel : {3, 5, 7}) {
    for (const int64_t size : {5, 14, 61}) {
      const int64_t stride = (kernel + size) % 4 == 0 ? 2 : 1;
      TestModel model;
      const OpDef& activation = kernel == 3 ? ops::Relu : ops::Swish;
      Value* y =
          model.op(activation, {convolve(model, images(model, {1, 9, size + 2, size}), 71, 1)});
      y = model.op(activation, {depthwise(model, y, kernel, stride)});
      EXPECT_EQ(check_images(model, y), "expand+depthwise");
    }
  }
}

TEST(Convolution, InvertedResidualBlocksAreOneStep) {
  for (const Ints& dims : {Ints{1, 9, 5, 6}, {1, 24, 7, 7}, {3, 17, 14, 9}, {1, 5, 61, 43}}) {
    TestModel model;
    Value* x = images(model, dims);
    Value* y = model.op(ops::Relu, {convolve(model, x, 9 * dims[1], 1)});
    y = convolve(model, model.op(ops::HSwish, {depthwise(model, y, 3, 1)}), dims[1], 1);
    y = model.op(ops::Relu, {depthwise(model, model.add(y, x), 5, 2)});
    EXPECT_EQ(check_images(model, model.op(ops::Swish, {convolve(model, y, 70, 1)})),
              "expand+depthwise+project,depthwise+project");
  }
}

TEST(Convolution, DepthwiseGivesItsMeansToo) {
  for (const Ints& dims : {Ints{1, 150, 5, 6}, {3, 17, 14, 9}, {1, 70, 61, 43}}) {
    TestModel model;
    Value* y = model.op(ops::Swish, {depthwise(model, images(model, dims), 3, 1)});
    model.output(model.op(ops::ReduceMean, {y, model.ints({2, 3})}, {{attr::keep_dims, true}}));
    EXPECT_EQ(check_images(model, y), "depthwise");
  }
}

TEST(Convolution, ExcitationFusesWithTheProjection) {
  TestModel model;
  Value* x = images(model, {3, 45, 7, 5});
  Value* mean = model.op(ops::ReduceMean, {x, model.ints({2, 3})}, {{attr::keep_dims, true}});
  Value* gate = model.op(ops::Sigmoid, {convolve(model, mean, 45, 1)});
  EXPECT_EQ(check_images(model, convolve(model, model.multiply(gate, x), 20, 1)),
            "reduction,pointwise,pointwise");
}

TEST(Concat, BranchesWriteStraightIntoTheirChannels) {
  TestModel model;
  Value* x = images(model, {2, 33, 16, 16});
  Value* pooled = model.op(ops::MaxPool, {x}, padded(1).set({attr::kernel, {3, 3}}));
  Values branches{convolve(model, x, 5, 1), convolve(model, x, 64, 3), depthwise(model, x, 3, 1),
                  pooled};
  branches.push_back(convolve(model, model.concat(branches, 1), 7, 1));
  const std::string kernels = check_images(model, model.concat(branches, 1));
  EXPECT_EQ(kernels.find("copy"), std::string::npos) << kernels;
}

TEST(Concat, OtherPartsAreCopiedBesideThose) {
  TestModel model;
  Value* x = images(model, {1, 6, 5, 5});
  Value* y = convolve(model, x, 9, 1);
  model.output(model.op(ops::Tanh, {model.concat({x, y}, 1)}));
  model.output(model.op(ops::Exp, {model.concat({y, x, y}, 1)}));
  model.check(model.add(y, y));
}

TEST(Interpolation, EveryModeInBothLayouts) {
  using enum InterpolateMode;
  for (const InterpolateMode mode : {nearest, linear, linear_onnx, cubic, bicubic_pillow}) {
    TestModel model;
    for (Value* x : {model.input({2, 3, 9, 7}), images(model, {1, 21, 9, 7})}) {
      model.output(model.op(ops::Interpolate, {x, model.ints({4, 18}), model.ints({2, 3})},
                            {{attr::interpolate_mode, mode},
                             {attr::shape_calculation_mode, ShapeCalculation::sizes}}));
    }
    model.inputs[1].data<float>()[300] = INFINITY;
    EXPECT_EQ(model.check().find("reference"), std::string::npos);
  }
}

TEST(Convolution, AnAddendMayTurnOutToBroadcast) {
  TestModel model;
  Value* y = convolve(model, model.input({2, 5, 6, 6}), 7, 1);
  model.check(model.op(ops::Relu, {model.add(y, model.dynamic_input({1, 7, 1, 6}))}));
}

TEST(Convolution, WrongChannelsAreRefusedAtRunTime) {
  TestModel model;
  model.output(
      model.op(ops::Convolution, {model.dynamic_input({1, 4, 5, 5}), model.weights({2, 3, 1, 1})}));
  EXPECT_THROW(model.compile()->create_request()->run(model.inputs, nullptr), Error);
}

}  // namespace
}  // namespace decant::cpu
