#pragma once

#include <string_view>
#include <unordered_map>

#include "decant/frontends/onnx/model.h"
#include "decant/ir/region.h"

namespace decant::onnx {

/// The names of one ONNX graph or function body while its nodes are imported into a region.
class Scope {
 public:
  /// For the model's main graph.
  Scope(const ModelDef& model, Region& region);

  Region& region() const { return region_; }

  /// Imports a graph's nodes, given one value for each of its inputs, and returns its outputs.
  Exprs import(const GraphDef& graph, const Exprs& inputs);
  /// `import` for a graph that sees this scope's names, into this scope's region or one inside it.
  Exprs import_nested(const GraphDef& graph, const Exprs& inputs, Region& region);

  /// Imports the nodes after the current one into `scratch`, as if that had given `outputs`, to
  /// see whether they fail. Does nothing within another rehearsal.
  void rehearse_rest(const Exprs& outputs, Region& scratch);

  /// Absent for the empty name, and for an input that a function's caller has left out.
  Expr find(std::string_view name);
  /// The value that an attribute stands for. Null for a reference to one that is not given.
  const AttributeValue* resolve(const AttributeValue& value) const;

 private:
  /// The call of a function whose body is being imported.
  struct Call {
    const NodeDef& node;
    const FunctionDef& function;
    const Scope& caller;
  };

  struct Binding {
    Expr value;
    /// Becomes `value` when it is first used.
    const Constant* initializer = nullptr;
  };

  Scope(const ModelDef& model, Region& region, Scope* outer, const Call* call);

  void bind(const std::string& name, Binding binding);
  void import_nodes(std::span<const NodeDef> nodes);
  void bind_outputs(const NodeDef& node, const Exprs& outputs);
  Exprs outputs_of(const NodeDef& node);
  Exprs inline_function(const NodeDef& node, const FunctionDef& function);
  /// Names are unique only within the main graph, so only those are kept.
  bool keeps_names() const { return !outer_ && !call_; }

  const ModelDef& model_;
  Region& region_;
  Scope* outer_;
  const Call* call_;
  std::unordered_map<std::string_view, Binding> bindings_;
  /// The node that is being imported, and those after it.
  std::span<const NodeDef> pending_;
  bool is_rehearsal_;
};

/// The opset of a node's domain, or 0. A function (if not null) may have its own.
int64_t opset_of(const NodeDef& node, const ModelDef& model, const FunctionDef* function);

}  // namespace decant::onnx
