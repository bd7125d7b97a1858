// Runs the cases in tests/graphs. Each is a title, what to expect, and a graph in the text form:
//
//   == title
//   types: f32[batch,3]; i64[]    the results' inferred types
//   ops: MatMul Add               what is left after `optimize`, constants aside
//   error: some words             instead of both, if the graph must be refused
//
// Every graph must also survive printing, and give the same numbers after each pass.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/strings.h"
#include "decant/ir/text.h"
#include "decant/passes/optimize.h"
#include "refusal.h"

namespace decant {
namespace {

struct Case {
  std::string name;
  std::map<std::string, std::string> expected;
  std::string text;
};

std::string identifier(std::string title) {
  std::ranges::replace_if(title, [](unsigned char letter) { return !std::isalnum(letter); }, '_');
  return title;
}

std::vector<Case> read_cases() {
  std::vector<Case> cases;
  for (const auto& file : std::filesystem::directory_iterator(GRAPHS_FOLDER)) {
    std::ifstream stream(file.path());
    for (std::string line; std::getline(stream, line);) {
      const std::string key = line.substr(0, line.find(':'));
      if (line.starts_with("== ")) {
        cases.push_back({identifier(file.path().stem().string() + line.substr(2))});
      } else if (key == "types" || key == "ops" || key == "error") {
        cases.back().expected[key] = trim(line.substr(key.size() + 1));
      } else {
        cases.back().text += line + "\n";
      }
    }
  }
  return cases;
}

/// Every dynamic axis gets `size`, as far as its bounds allow.
Tensors random_inputs(const Graph& graph, int64_t size) {
  std::mt19937 random(size);
  std::uniform_real_distribution<double> noise(-2, 2);
  Tensors inputs;
  for (const Node* parameter : graph.parameters()) {
    Ints dims;
    for (const Dim& dim : parameter->output()->shape().dims()) {
      dims.push_back(std::clamp(size, dim.bounds().min, dim.bounds().max));
    }
    Reals numbers(element_count(dims));
    std::ranges::generate(numbers, [&] { return noise(random); });
    inputs.push_back(convert(Tensor::of(dims, numbers), parameter->output()->element()));
  }
  return inputs;
}

void expect_same_results(const Graph& before, const Graph& after) {
  for (const int64_t size : {5, 8}) {
    const Tensors inputs = random_inputs(before, size);
    const Tensors wanted = interpret(before, inputs);
    const Tensors found = interpret(after, inputs);
    for (size_t i = 0; i < wanted.size(); ++i) {
      ASSERT_EQ(found[i].dims(), wanted[i].dims());
      ASSERT_EQ(found[i].type(), wanted[i].type());
      ASSERT_TRUE(after.results()[i]->input(0)->shape().accepts(found[i].dims()));
      const Reals a = to_vector<double>(wanted[i]);
      const Reals b = to_vector<double>(found[i]);
      for (size_t k = 0; k < a.size(); ++k) {
        if (a[k] != b[k]) ASSERT_NEAR(a[k], b[k], 1e-5 * (1 + std::abs(a[k]))) << "element " << k;
      }
    }
  }
}

std::string result_types(const Graph& graph) {
  Strings types;
  for (const Node* result : graph.results()) {
    types.push_back(to_string(result->input(0)->type()));
  }
  return join(types, "; ");
}

std::string computing_ops(const Graph& graph) {
  Strings names;
  for (const Node& node : graph.nodes()) {
    if (!node.inputs().empty() && !node.is(ops::Result)) names.emplace_back(node.op().name);
  }
  return join(names, " ");
}

class GraphFile : public testing::TestWithParam<Case> {};

TEST_P(GraphFile, Holds) {
  const auto& [name, expected, text] = GetParam();
  ASSERT_FALSE(expected.empty());
  if (expected.contains("error")) {
    const std::string& source = text;
    EXPECT_TRUE(refuses([&] { parse_graph(source); }, expected.at("error")));
    return;
  }
  const Graph original = parse_graph(text);
  if (expected.contains("types")) EXPECT_EQ(result_types(original), expected.at("types"));

  Graph graph = parse_graph(to_text(original));
  EXPECT_EQ(to_text(graph), to_text(original));
  for (const Pass& pass : standard_passes()) {
    SCOPED_TRACE(pass.name);
    pass.run(graph);
    verify(graph);
    expect_same_results(original, graph);
  }
  if (expected.contains("ops")) EXPECT_EQ(computing_ops(graph), expected.at("ops"));
}

void PrintTo(const Case& one, std::ostream* stream) { *stream << one.name; }

INSTANTIATE_TEST_SUITE_P(All, GraphFile, testing::ValuesIn(read_cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace decant
