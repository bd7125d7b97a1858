#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "decant/api/options.h"

namespace decant {

std::string_view version();

/// An input or an output of a model.
struct Port {
  std::string name;
  ValueType type;
  /// Further names that it answers to.
  Strings aliases;
  Layout layout;
};
using Ports = std::vector<Port>;

/// "'image' f32[batch,3,224,224]", and the layout if it has one.
std::string to_string(const Port& port);
std::string to_string(const Ports& ports);
/// The position of the port of that name. Fails with a list of the ports, which `kind` names.
size_t find_port(const Ports& ports, std::string_view name, std::string_view kind);
Ports input_ports(const Graph& graph);
Ports output_ports(const Graph& graph);

/// The key in a model's metadata under which it says what preprocessing has been built into it.
inline constexpr std::string_view preprocessing_note = "preprocessing";

/// A graph whose weights stay in its files until it is saved or compiled. Copies are independent.
class Model {
 public:
  explicit Model(Graph graph) : graph_(std::move(graph)) {}
  Model(const Model& other) : graph_(other.graph_.clone()), origin_(other.origin_) {}
  Model(Model&&) = default;
  Model& operator=(const Model& other) { return *this = Model(other); }
  Model& operator=(Model&&) = default;

  Ports inputs() const { return input_ports(graph_); }
  Ports outputs() const { return output_ports(graph_); }

  /// Takes a shape for each input. A model that is still as it was read or converted is made from
  /// its file again, just as `--input_shape` would. In any other from a file, only the batch and
  /// dynamic axes can change. A model that cannot take the shapes stays as it was.
  void reshape(const std::vector<Shape>& shapes);
  void set_batch(const Dim& batch);
  /// Makes an inner tensor, or a node's first output, a further output. Gives its position.
  size_t add_output(const std::string& name);

  /// These two change a port's names and layout, and ignore the type.
  void describe_input(size_t position, const Port& port);
  void describe_output(size_t position, const Port& port);
  void describe(std::string name, Metadata metadata);

  const Graph& graph() const { return graph_; }
  /// For changing it, with the passes or by hand.
  Graph& graph() {
    origin_.reset();
    return graph_;
  }

 private:
  friend Model convert_model(const std::string& path, const ConvertOptions& options);
  struct Origin;

  Graph graph_;
  std::shared_ptr<const Origin> origin_;
};

/// An op that a frontend reads, and the first op set in which it does.
struct SupportedOp {
  std::string format;  ///< "ONNX", "OpenVINO IR", "TensorFlow" or "TFLite".
  std::string name;
  int64_t since_opset;
};
std::vector<SupportedOp> supported_ops();

/// The names of the graph's ops that run here but cannot be written as IR.
Strings ops_without_ir();

/// A model file's name without its extension, or a folder's name.
std::string stem_of(const std::string& path);

/// Runs the frontend that suits the file.
Graph read_graph(const std::string& path, ReadOptions options = {});

/// Reads a model as it is, with no optimization.
Model read_model(const std::string& path);

/// Reads a model, changes it as the options say, and optimizes it. No precision is lost.
Model convert_model(const std::string& path, const ConvertOptions& options = {});

/// Writes ONNX if `path` ends in `.onnx`. If it ends in `.xml`, writes OpenVINO IR, with a `.bin`
/// beside it. Gives the paths of the files.
Strings save_model(Model model, const std::string& path, const SaveOptions& options = {});

}  // namespace decant
