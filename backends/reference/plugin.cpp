#include "decant/backends/plugin/plugin.h"

#include <chrono>

#include "decant/ir/interpreter.h"
#include "decant/ir/ops/io.h"
#include "decant/passes/rewrite.h"

// Runs the graph exactly as it is given, one `evaluate` after another.

namespace decant {
namespace {

void load_constants(Graph& graph) {
  change_bodies(graph, load_constants);
  for (Node& node : graph.nodes()) {
    if (node.is(ops::Const)) graph.set_attrs(&node, {{attr::value, node[attr::value].load()}});
  }
}

class ReferenceRequest final : public Request {
 public:
  explicit ReferenceRequest(const Graph& graph) : graph_(graph) {}

  Tensors run(std::span<const Tensor> inputs, std::vector<StepProfile>* profile) override {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    const auto record = [&](const Node& node, const Tensors&) {
      const std::chrono::duration<double> taken = Clock::now() - start;
      if (!node.is(ops::Const)) {
        profile->push_back({node.name, std::string(node.op().name), taken.count()});
      }
      start = Clock::now();
    };
    Tensors outputs = interpret(graph_, inputs, profile ? record : NodeObserver());
    for (Tensor& output : outputs) {
      output = output.clone();
    }
    return outputs;
  }

 private:
  const Graph& graph_;
};

class ReferenceExecutable final : public Executable {
 public:
  explicit ReferenceExecutable(Graph graph) : graph_(std::move(graph)) { load_constants(graph_); }

  std::unique_ptr<Request> create_request() const override {
    return std::make_unique<ReferenceRequest>(graph_);
  }

 private:
  Graph graph_;
};

class ReferencePlugin final : public Plugin {
 public:
  std::string description() const override {
    return "each op's plain implementation on the unoptimized graph; slow, for checking";
  }

  Config default_config() const override { return {{"INFERENCE_PRECISION_HINT", "f32"}}; }

  bool supports(const Node&) const override { return true; }

  std::unique_ptr<Executable> compile(Graph graph, const Config&) const override {
    return std::make_unique<ReferenceExecutable>(std::move(graph));
  }
};

}  // namespace
}  // namespace decant

const decant::PluginEntry* decant_plugin() {
  static const decant::ReferencePlugin plugin;
  static const decant::PluginEntry entry{.plugin = &plugin};
  return &entry;
}
