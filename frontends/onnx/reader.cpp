#include "decant/frontends/onnx/reader.h"

#include "decant/frontends/onnx/cut.h"
#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/frontends/onnx/support.h"

namespace decant::onnx {

Graph read_model(const std::string& path, const ReadOptions& options) {
  ModelDef model = load_model(path);
  const GraphDef& source = model.graph;
  require(!source.outputs.empty(), "the model has no outputs");

  Region region;
  Exprs inputs;
  for (Value* input : cut(model.graph, options, region.graph())) {
    inputs.emplace_back(region, input);
  }
  require_supported(model);
  const Exprs outputs = Scope(model, region).import(source, inputs);

  Graph graph = std::move(region.graph());
  for (size_t i = 0; i < outputs.size(); ++i) {
    graph.add_result(source.outputs[i], outputs[i].value());
  }
  graph.name = source.name;
  graph.metadata = model.metadata;
  graph.source_files = model.files;
  return graph;
}

std::vector<SupportedOp> supported_ops() {
  std::vector<SupportedOp> supported;
  for (const Importer& row : all_importers()) {
    if (supported.empty() || supported.back().name != row.op) {
      supported.push_back({std::string(row.op), row.since});
    }
  }
  return supported;
}

}  // namespace decant::onnx
