#include "random_graph.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "decant/api/decant.h"
#include "decant/ir/strings.h"
#include "decant/passes/optimize.h"

namespace decant {
namespace {

/// DECANT_RANDOM_GRAPHS asks for a longer search.
int64_t graph_count() {
  const char* given = std::getenv("DECANT_RANDOM_GRAPHS");
  return given ? parse_integer(given) : 2000;
}

void expect_same(const Tensors& found, const Tensors& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i].dims(), expected[i].dims());
    float largest = 1;  // The inputs' size, which cancellation does not lessen.
    for (const float value : expected[i].elements<float>()) {
      largest = std::max(largest, std::abs(value));
    }
    for (int64_t k = 0; k < found[i].size(); ++k) {
      ASSERT_NEAR(found[i].data<float>()[k], expected[i].data<float>()[k], 1e-4 * largest);
    }
  }
}

std::string outline(const Graph& graph) {
  Strings steps;
  for (const Node& node : graph.nodes()) {
    if (node.outputs().empty() || node.output()->constant()) continue;
    steps.push_back(concat("{} {}", node.op().name, node.output()->type()));
  }
  return join(steps, "\n");
}

TEST(RandomGraphs, ReferenceCpuAndWrittenIrAgree) {
  const Core core;
  const std::string path = concat("{}decant_random_graph_{}.xml", testing::TempDir(), getpid());
  for (int64_t seed = 0; seed < graph_count() && !HasFailure(); ++seed) {
    auto [graph, inputs] = make_random_case(seed);
    SCOPED_TRACE(concat("seed {}:\n{}", seed, outline(graph)));
    Model model(std::move(graph));
    try {
      const Tensors expected = core.compile_model(model, "REFERENCE")(inputs);
      expect_same(core.compile_model(model, "CPU")(inputs), expected);
      optimize(model.graph());
      save_model(model, path);
      SCOPED_TRACE("read back");
      expect_same(core.compile_model(path, "REFERENCE")(inputs), expected);
    } catch (const Error& error) {
      FAIL() << error.what();
    }
  }
}

#ifdef WGPU_LIBRARY
// Each graph compiles several shaders, so there are fewer.
TEST(RandomGraphs, ReferenceAndGpuAgree) {
  setenv("DECANT_WGPU_LIBRARY", WGPU_LIBRARY, 0);
  const Core core;
  for (int64_t seed = 0; seed < graph_count() / 50 && !HasFailure(); ++seed) {
    auto [graph, inputs] = make_random_case(seed);
    SCOPED_TRACE(concat("seed {}:\n{}", seed, outline(graph)));
    const Model model(std::move(graph));
    expect_same(core.compile_model(model, "GPU")(inputs),
                core.compile_model(model, "REFERENCE")(inputs));
  }
}
#endif

}  // namespace
}  // namespace decant
