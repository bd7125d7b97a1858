#include "decant/api/model.h"

#include <algorithm>
#include <filesystem>

#include "decant/backends/openvino/writer.h"
#include "decant/frontends/onnx/reader.h"
#include "decant/frontends/openvino/reader.h"
#include "decant/ir/strings.h"
#include "decant/passes/optimize.h"

namespace decant {
namespace {

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

Graph read_by_contents(const std::string& path, std::string_view start,
                       const ReadOptions& options) {
  require(!start.empty(), "the file is empty; export or download the model again");
  require(!start.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model itself; fetch it with `git lfs pull`");
  if (extension_of(path) == ".xml" || trim(start).starts_with('<')) {
    return openvino::read_model(path, options);
  }
  return onnx::read_model(path, options);
}

}  // namespace

std::string_view version() { return DECANT_VERSION; }

std::string to_string(const Port& port) { return concat("'{}' {}", port.name, port.type); }

std::string to_string(const Ports& ports) {
  Strings listed;
  for (const Port& port : ports) {
    listed.push_back(to_string(port));
  }
  return listed.empty() ? "none" : join(listed);
}

size_t find_port(const Ports& ports, std::string_view name, std::string_view kind) {
  auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) {
    found = std::ranges::find_if(
        ports, [&](const Port& port) { return std::ranges::count(port.aliases, name) > 0; });
  }
  require(found != ports.end(), "the model has no {0} named '{1}'; its {0}s are {2}", kind, name,
          ports);
  return found - ports.begin();
}

Ports Model::inputs() const {
  Ports ports;
  for (const Node* parameter : graph_.parameters()) {
    ports.push_back({parameter->name, parameter->output()->type(), parameter->aliases});
  }
  return ports;
}

Ports Model::outputs() const {
  Ports ports;
  for (const Node* result : graph_.results()) {
    const ValueType& type = result->input(0)->type();
    ports.push_back({result->name, type.with_shape(type.shape), result->aliases});
  }
  return ports;
}

std::vector<SupportedOp> supported_ops() {
  std::vector<SupportedOp> ops;
  for (const auto& [name, since] : onnx::supported_ops()) {
    ops.push_back({"ONNX", name, since});
  }
  for (const auto& [type, since] : openvino::supported_layers()) {
    ops.push_back({"OpenVINO IR", type, since});
  }
  return ops;
}

Strings ops_without_ir() {
  Strings names;
  for (const OpDef* op : all_ops()) {
    if (op->opset == 0) names.emplace_back(op->name);
  }
  return names;
}

Model read_model(const std::string& path, const ReadOptions& options) {
  const std::string start = File::open(path)->read_text(64);
  Graph graph = with_context([&] { return read_by_contents(path, start, options); }, "{}", path);
  if (graph.source_files.empty()) graph.source_files = {path};
  for (std::string& source : graph.source_files) {
    source = std::filesystem::absolute(source);
  }
  return Model(std::move(graph));
}

Model convert_model(const std::string& path, const ConvertOptions& options) {
  Model model = read_model(path, {options.inputs});
  with_context([&] { optimize(model.graph()); }, "{}", path);
  model.graph().name =
      options.model_name.empty() ? std::filesystem::path(path).stem().string() : options.model_name;
  return model;
}

void save_model(Model model, const std::string& path, const SaveOptions& options) {
  if (extension_of(path) != ".xml") {
    throw UsageError(concat("cannot save the model as '{}': the name must end in .xml", path));
  }
  with_context(
      [&] { openvino::write_model(std::move(model.graph()), path, {options.compress_to_fp16}); },
      "cannot save '{}'", path);
}

}  // namespace decant
