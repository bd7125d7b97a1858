#include <gtest/gtest.h>

#include "decant/api/decant.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/text.h"

namespace decant {
namespace {

constexpr std::string_view source = R"(graph (x: f32[2,3]) {
  doubled = Add(x, x)
  shares = Softmax(doubled, axis=1)
  y = Exp(shares)
  return y
})";

const Tensors inputs{Tensor::of({2, 3}, std::vector<float>{1, 2, 3, 0, 5, -1})};

bool confuse_axes(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (node.is(ops::Softmax)) graph.set_attrs(&node, {{attr::axis, 0}});
  }
  return true;
}

TEST(Check, PassesTheStandardPasses) {
  EXPECT_TRUE(check(Model(parse_graph(source)), inputs).agrees);
}

TEST(Check, LocatesAFaultPlantedInAnyPass) {
  for (size_t faulty = 0; faulty < standard_passes().size(); ++faulty) {
    CheckOptions options;
    Pass& pass = options.passes[faulty];
    pass.run = [sound = pass.run](Graph& graph) { return sound(graph), confuse_axes(graph); };
    const CheckReport report = check(Model(parse_graph(source)), inputs, options);
    EXPECT_FALSE(report.agrees);
    EXPECT_FALSE(report.blames_device);
    EXPECT_EQ(report.pass, pass.name);
    EXPECT_EQ(report.first.value_or(Difference{}).tensor, "shares");
  }
}

TEST(Flags, MeanTheSameInCpp) {
  const std::string path = testing::TempDir() + "decant_flags.xml";
  save_model(Model(parse_graph(source)), path);
  const Conversion conversion =
      parse_flags({{"input", "x[4,3]{u8}"}, {"layout", "nc->cn"}, {"output", "shares"}});
  const Model model = convert_model(path, conversion.convert);
  EXPECT_EQ(to_string(model.inputs()), "'x' u8[3,4] as [C,N]");
  EXPECT_EQ(to_string(model.outputs()), "'shares' f32[4,3]");
}

}  // namespace
}  // namespace decant
