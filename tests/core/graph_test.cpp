#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/text.h"
#include "decant/passes/rewrite.h"
#include "refusal.h"

namespace decant {
namespace {

Graph two_steps() {
  return parse_graph("graph (x: f32[2], n: i64[2]) { a = Relu(x)  b = Exp(a)  return b }");
}

Node* last_step(const Graph& graph) { return graph.results()[0]->input(0)->producer(); }

TEST(Verifier, FindsAUseBeforeItsDefinition) {
  Graph graph = two_steps();
  Node* exp = last_step(graph);
  graph.set_input(exp->input(0)->producer(), 0, exp->output());
  EXPECT_TRUE(refuses([&] { verify(graph); }, "node 'a' (Relu): it reads a value"));
}

TEST(Verifier, FindsAStaleType) {
  Graph graph = two_steps();
  graph.set_input(last_step(graph), 0, graph.parameters()[1]->output());
  EXPECT_TRUE(refuses([&] { verify(graph); }, "recorded as f32[2], but its inputs give i64[2]"));
}

TEST(Verifier, FindsAValueOfAnotherGraph) {
  Graph graph = two_steps();
  const Graph other = two_steps();
  graph.set_input(last_step(graph), 0, other.parameters()[0]->output());
  EXPECT_TRUE(refuses([&] { verify(graph); }, "no earlier node of this graph"));
}

TEST(Rewrite, ReportsRulesThatNeverSettle) {
  Graph graph = two_steps();
  const Rule endless(
      ops::Relu, [](Builder& builder, Node& node) { return builder.op(ops::Relu, node.inputs()); });
  EXPECT_TRUE(refuses([&] { rewrite(graph, {endless}); }, "do not settle"));
}

TEST(Rewrite, KeepsNamesAndDropsWhatIsUnused) {
  Graph graph = two_steps();
  const Rule shortcut(ops::Exp, [](Builder& builder, Node& node) {
    return builder.op(ops::Abs, node.input(0)->producer()->inputs());
  });
  EXPECT_TRUE(rewrite(graph, {shortcut}));
  EXPECT_EQ(to_text(graph),
            "graph (x: f32[2], n: i64[2]) {\n  b = Abs(x)  # f32[2]\n  return b\n}\n");
}

TEST(Registry, EveryDefaultSurvivesItsSpelling) {
  for (const OpDef* op : all_ops()) {
    EXPECT_EQ(find_op(op->ir_name), op);
    for (const AttrSpec& spec : op->backend_attrs) {
      if (!spec.fallback) continue;
      EXPECT_TRUE(spec.is_default(spec.parse(spec.print(spec.fallback->value))))
          << op->name << " " << spec.name;
    }
  }
}

TEST(Text, KeepsAwkwardNamesAndEveryKindOfElement) {
  const std::string text =
      R"(graph "my net"("a \"b\"": f32[n:1..8,n:1..8,?], s: sequence<u8[...]>) {
  words = string[2] {"x, y", ""}
  big = u64[2] {18446744073709551615, 0}
  odd = f32[3] {-inf, 1e-45, 0.1}
  flags = boolean[2] {true, false}
  none = f16[0,3] {}
  return "return"="a \"b\"", words
}
)";
  EXPECT_EQ(to_text(parse_graph(text)), text);
}

}  // namespace
}  // namespace decant
