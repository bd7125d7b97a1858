#include "decant/frontends/onnx/support.h"

#include <algorithm>
#include <set>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/ir/extension.h"
#include "decant/ir/outline.h"

namespace decant::onnx {
namespace {

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 27;
/// Calls are inlined by recursion, which needs a bound.
constexpr size_t max_call_depth = 100;

class Survey {
 public:
  explicit Survey(const ModelDef& model) : model_(model) {}

  void visit(const GraphDef& graph) {
    for (const NodeDef& node : graph.nodes) {
      visit(node);
      visit(node.attributes);
    }
  }

  void report() const {
    if (gaps_.empty()) return;
    throw UnsupportedOps(gaps_, concat("export it with other ops or another opset from {} to {}",
                                       oldest_opset, newest_opset));
  }

 private:
  void visit(const AttributeDefs& attributes) {
    for (const AttributeDef& attribute : attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) visit(**subgraph);
    }
  }

  void visit(const NodeDef& node) {
    const auto function = model_.functions.find(node.op);
    if (function != model_.functions.end()) return visit(function->second);

    const int64_t opset = opset_of(node, model_, calls_.empty() ? nullptr : calls_.back());
    // A later opset may give any op a new meaning.
    const bool is_too_new = node.domain.empty() && opset > newest_opset;
    if (!is_too_new && (find_importer(node.op, opset) || find_extension(node.op))) return;
    const std::string op = opset > 0 ? concat("{} (opset {})", node.op, opset)
                                     : concat("{} (the model names no opset for it)", node.op);
    ++gaps_.try_emplace(op, UnsupportedOps::Gap{node.name}).first->second.count;
  }

  void visit(const FunctionDef& function) {
    require(std::ranges::count(calls_, &function) == 0, "function '{}' calls itself",
            function.body.name);
    require(calls_.size() < max_call_depth, "functions are nested more than {} deep",
            max_call_depth);
    if (!visited_.insert(&function).second) return;
    calls_.push_back(&function);
    visit(function.body);
    visit(function.defaults);
    calls_.pop_back();
  }

  const ModelDef& model_;
  std::vector<const FunctionDef*> calls_;
  std::set<const FunctionDef*> visited_;
  UnsupportedOps::Gaps gaps_;
};

}  // namespace

void require_supported(const ModelDef& model) {
  Survey survey(model);
  survey.visit(model.graph);
  survey.report();
}

}  // namespace decant::onnx
