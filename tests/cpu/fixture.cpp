#include "fixture.h"

#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/kernels/dispatch.h"
#include "decant/ir/interpreter.h"

namespace decant::cpu {
namespace {

void expect_close_floats(std::span<const float> actual, std::span<const float> expected,
                         float tolerance) {
  float largest = 0;
  for (const float number : expected) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  for (size_t index = 0; index < expected.size(); ++index) {
    const bool agrees = std::isnan(expected[index])
                            ? std::isnan(actual[index])
                            : actual[index] == expected[index] ||
                                  std::abs(actual[index] - expected[index]) <= tolerance * largest;
    ASSERT_TRUE(agrees) << "element " << index << " is " << actual[index] << ", not "
                        << expected[index];
  }
}

}  // namespace

void expect_close(const Tensors& actual, const Tensors& expected, float tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t index = 0; index < expected.size(); ++index) {
    SCOPED_TRACE(decant::concat("output {}", index));
    ASSERT_EQ(actual[index].type(), expected[index].type());
    ASSERT_EQ(actual[index].dims(), expected[index].dims());
    if (expected[index].type() == ElementType::f32) {
      expect_close_floats(actual[index].elements<float>(), expected[index].elements<float>(),
                          tolerance);
    } else {
      EXPECT_TRUE(Constant(actual[index]) == Constant(expected[index]));
    }
  }
}

Tensor TestModel::random(const Ints& dims) {
  Tensor tensor(ElementType::f32, dims);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::ranges::generate(tensor.elements<float>(), [&] { return uniform(generator_); });
  return tensor;
}

Value* TestModel::input(const Tensor& contents, const Shape& declared) {
  inputs.push_back(contents);
  return graph_.add_parameter(decant::concat("x{}", inputs.size()), {contents.type(), declared});
}

void TestModel::output(Value* value) {
  graph_.add_result(decant::concat("y{}", graph_.results().size()), value);
}

std::unique_ptr<Executable> TestModel::compile(const Config& overrides) const {
  const Plugin& plugin = *decant_plugin()->plugin;
  Config config = overrides;
  config.merge(plugin.default_config());
  return plugin.compile(graph_.clone(), config);
}

std::string TestModel::check(Value* result) {
  output(result);
  return check();
}

std::string TestModel::check() {
  const Tensors expected = interpret(graph_, inputs);
  std::vector<StepProfile> steps;
  for (const Kernels* kernels : supported_kernels()) {
    for (const char* threads : {"3", "1"}) {
      SCOPED_TRACE(decant::concat("{} with {} threads", kernels->name, threads));
      const auto executable =
          compile({{"CPU_INSTRUCTION_SET", kernels->name}, {"INFERENCE_NUM_THREADS", threads}});
      const auto request = executable->create_request();
      steps.clear();
      expect_close(request->run(inputs, &steps), expected, tolerance);
      // Now the plan comes from the cache, and the arena is no longer zero.
      expect_close(request->run(inputs, nullptr), expected, tolerance);
    }
  }
  Strings names;
  for (const StepProfile& step : steps) {
    names.push_back(step.kernel);
  }
  return join(names, ",");
}

}  // namespace decant::cpu
