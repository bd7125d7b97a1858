#include "decant/api/model.h"

#include <algorithm>
#include <filesystem>

#include "decant/api/formats.h"
#include "decant/backends/onnx/writer.h"
#include "decant/backends/openvino/writer.h"
#include "decant/ir/spelling.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

/// Nothing if the part of the model before the tensor cannot be read.
std::optional<ValueType> type_in_whole_model(const std::string& path, const ReadOptions& options,
                                             const std::string& tensor) {
  try {
    const Graph front = read_graph(
        path, {.outputs = {tensor}, .tags = options.tags, .signature = options.signature});
    const ValueType& type = front.results()[0]->input(0)->type();
    if (!type.shape.has_rank()) return type.with_shape(type.shape);
    Dims dims = type.shape.dims();
    for (Dim& dim : dims) {
      if (!dim.is_static()) dim = Dim::symbol(dim.label());
    }
    return type.with_shape(dims);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Of the nodes that one of the source model's has become, the last gives its result.
Value* find_tensor(const Graph& graph, const std::string& name) {
  Value* by_node = nullptr;
  Strings known;
  for (const Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (std::ranges::count(output->names, name) > 0) return output;
      known.insert(known.end(), output->names.begin(), output->names.end());
    }
    if (node.name == name && !node.outputs().empty()) by_node = node.output();
    known.push_back(node.name);
  }
  if (by_node) return by_node;
  fail("the model has no tensor or node named '{}'{}", name, suggestion(name, known));
}

void describe_port(const std::vector<Node*>& ports, size_t position, const Port& port) {
  Node& node = *ports.at(position);
  const Shape& shape = (node.outputs().empty() ? node.input(0) : node.output())->shape();
  port.layout.check(shape);
  require(port.name == node.name || std::ranges::count(ports, port.name, &Node::name) == 0,
          "another port is already named '{}'", port.name);
  node.name = port.name;
  node.aliases = port.aliases;
  set_layout(node, port.layout);
}

}  // namespace

std::string_view version() { return DECANT_VERSION; }

std::string to_string(const Port& port) {
  const std::string text = concat("'{}' {}", port.name, port.type);
  return port.layout.empty() ? text : concat("{} as {}", text, port.layout);
}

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
  if (found != ports.end()) return found - ports.begin();
  Strings names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  fail("the model has no {0} named '{1}'; its {0}s are {2}{3}", kind, name, ports,
       suggestion(name, names));
}

Ports input_ports(const Graph& graph) {
  Ports ports;
  for (const Node* parameter : graph.parameters()) {
    ports.push_back(
        {parameter->name, parameter->output()->type(), parameter->aliases, layout_of(*parameter)});
  }
  return ports;
}

Ports output_ports(const Graph& graph) {
  Ports ports;
  for (const Node* result : graph.results()) {
    const ValueType& type = result->input(0)->type();
    ports.push_back(
        {result->name, type.with_shape(type.shape), result->aliases, layout_of(*result)});
  }
  return ports;
}

size_t Model::add_output(const std::string& name) {
  const std::vector<Node*>& results = graph_.results();
  const auto existing = std::ranges::find(results, name, &Node::name);
  if (existing != results.end()) return existing - results.begin();
  Value* tensor = find_tensor(graph_, name);
  graph().add_result(name, tensor);
  return results.size() - 1;
}

void Model::describe_input(size_t position, const Port& port) {
  describe_port(graph_.parameters(), position, port);
}

void Model::describe_output(size_t position, const Port& port) {
  describe_port(graph_.results(), position, port);
}

void Model::describe(std::string name, Metadata metadata) {
  graph_.name = std::move(name);
  graph_.metadata = std::move(metadata);
}

Strings ops_without_ir() {
  Strings names;
  for (const OpDef* op : all_ops()) {
    if (op->opset == 0) names.emplace_back(op->name);
  }
  return names;
}

std::string stem_of(const std::string& path) {
  const std::filesystem::path given = std::filesystem::absolute(path).lexically_normal();
  std::error_code missing;
  if (!std::filesystem::is_directory(given, missing)) return given.stem().string();
  return (given.has_filename() ? given : given.parent_path()).filename().string();
}

Graph read_graph(const std::string& path, ReadOptions options) {
  options.infer_inner = [&](const std::string& tensor) {
    return type_in_whole_model(path, options, tensor);
  };
  Graph graph = read_any_format(path, options);
  if (graph.source_files.empty()) graph.source_files = {path};
  for (std::string& source : graph.source_files) {
    source = std::filesystem::absolute(source);
  }
  return graph;
}

Model read_model(const std::string& path) { return convert_model(path, {.optimize = false}); }

Strings save_model(Model model, const std::string& path, const SaveOptions& options) {
  const std::string extension = extension_of(path);
  const auto refuse = [&](std::string_view reason) {
    throw UsageError(concat("cannot save the model as '{}': {}", path, reason));
  };
  if (extension != ".xml" && extension != ".onnx") refuse("the name must end in .xml or .onnx");
  if (!contains({11, 10, 7}, options.ir_version)) refuse("the IR version must be 11, 10 or 7");
  if (extension == ".onnx" && options.ir_version != 11) refuse("ONNX has no OpenVINO IR version");
  const auto report = [&](double done) {
    if (options.progress) options.progress("write", done);
  };
  const auto write = [&] {
    report(0);
    if (extension == ".onnx") {
      return onnx::write_model(std::move(model.graph()), path, {options.compress_to_fp16, report});
    }
    return openvino::write_model(std::move(model.graph()), path,
                                 {options.compress_to_fp16, options.ir_version, report});
  };
  return with_context(write, "cannot save '{}'", path);
}

}  // namespace decant
