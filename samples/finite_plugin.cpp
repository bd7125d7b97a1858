// A device that stops at the first node to give a NaN or an infinity.
//
//   DECANT_PLUGIN_PATH=<its folder> decant run model.onnx --device FINITE

#include <algorithm>
#include <cmath>

#include "decant/backends/plugin/plugin.h"
#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"

namespace {

using namespace decant;

void require_finite(const Node& node, const Tensors& outputs) {
  for (const Tensor& output : outputs) {
    if (!is_float(output.type())) continue;
    require(
        std::ranges::all_of(to_vector<double>(output), [](double x) { return std::isfinite(x); }),
        "{} gave a number that is not finite", node);
  }
}

class CheckingRequest final : public Request {
 public:
  explicit CheckingRequest(const Graph& graph) : graph_(graph) {}

  Tensors run(std::span<const Tensor> inputs, std::vector<StepProfile>* /*profile*/) override {
    Tensors outputs = interpret(graph_, inputs, require_finite);
    for (Tensor& output : outputs) {
      output = output.clone();
    }
    return outputs;
  }

 private:
  const Graph& graph_;
};

class CheckingExecutable final : public Executable {
 public:
  explicit CheckingExecutable(Graph graph) : graph_(std::move(graph)) {}

  std::unique_ptr<Request> create_request() const override {
    return std::make_unique<CheckingRequest>(graph_);
  }

 private:
  Graph graph_;
};

class FinitePlugin final : public Plugin {
 public:
  std::string description() const override { return "stops at the first NaN or infinity"; }
  Config default_config() const override { return {}; }
  bool supports(const Node& /*node*/) const override { return true; }

  std::unique_ptr<Executable> compile(Graph graph, const Config& /*config*/) const override {
    return std::make_unique<CheckingExecutable>(std::move(graph));
  }
};

}  // namespace

const decant::PluginEntry* decant_plugin() {
  static const FinitePlugin plugin;
  static const decant::PluginEntry entry{.plugin = &plugin};
  return &entry;
}
