#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "decant/ir/graph.h"
#include "decant/ir/read_options.h"

namespace decant {

std::string_view version();

/// An input or an output of a model.
struct Port {
  std::string name;
  ValueType type;
  /// Further names that it answers to.
  Strings aliases;
};
using Ports = std::vector<Port>;

/// "'image' f32[batch,3,224,224]"
std::string to_string(const Port& port);
std::string to_string(const Ports& ports);
/// The position of the port of that name. Fails with a list of the ports, which `kind` names.
size_t find_port(const Ports& ports, std::string_view name, std::string_view kind);

/// A graph whose weights stay in its files until it is saved or compiled. Copies are independent.
class Model {
 public:
  explicit Model(Graph graph) : graph_(std::move(graph)) {}
  Model(const Model& other) : graph_(other.graph_.clone()) {}
  Model(Model&&) = default;
  Model& operator=(const Model& other) { return *this = Model(other); }
  Model& operator=(Model&&) = default;

  Ports inputs() const;
  Ports outputs() const;

  const Graph& graph() const { return graph_; }
  Graph& graph() { return graph_; }

 private:
  Graph graph_;
};

/// An op that a frontend reads, and the first op set in which it does.
struct SupportedOp {
  std::string format;  ///< "ONNX" or "OpenVINO IR".
  std::string name;
  int64_t since_opset;
};
std::vector<SupportedOp> supported_ops();

/// The names of the graph's ops that run here but cannot be written as IR.
Strings ops_without_ir();

struct ConvertOptions {
  /// New shapes for the inputs, or a new order; see `parse_input_flags`.
  std::vector<InputOverride> inputs;
  /// The name stored in the model. By default, the stem of its file.
  std::string model_name;
};

/// Reads an ONNX or an OpenVINO IR file as it is, with no optimization.
Model read_model(const std::string& path, const ReadOptions& options = {});

/// Reads a model and optimizes it. No precision is lost.
Model convert_model(const std::string& path, const ConvertOptions& options = {});

struct SaveOptions {
  /// Stores weights as f16, except those that it would damage.
  bool compress_to_fp16 = false;
};

/// Writes OpenVINO IR: `path`, which ends in `.xml`, and a `.bin` beside it.
void save_model(Model model, const std::string& path, const SaveOptions& options = {});

}  // namespace decant
