#include "decant/frontends/onnx/reader.h"

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/frontends/onnx/support.h"

namespace decant::onnx {
namespace {

Exprs declare_model_inputs(const GraphDef& source, const ReadOptions& options, Region& region) {
  std::vector<InputDeclaration> declared;
  for (const PortDef& input : source.inputs) {
    require(input.type.has_value(), "input '{}' has no element type", input.name);
    declared.push_back({input.name, *input.type});
  }
  Exprs inputs;
  for (Value* input : declare_inputs(region.graph(), declared, options)) {
    inputs.emplace_back(region, input);
  }
  return inputs;
}

}  // namespace

Graph read_model(const std::string& path, const ReadOptions& options) {
  const ModelDef model = load_model(path);
  require_supported(model);
  const GraphDef& source = model.graph;
  require(!source.outputs.empty(), "the model has no outputs");

  Region region;
  const Exprs inputs = declare_model_inputs(source, options, region);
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
