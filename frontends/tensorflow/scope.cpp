#include "decant/frontends/tensorflow/scope.h"

#include <algorithm>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/tensors.h"

namespace decant::tensorflow {
namespace {

/// These decide themselves where their inputs are imported.
bool has_lazy_inputs(const Vertex& vertex) {
  return vertex.op == "Enter" || vertex.op == "Merge" || vertex.op == "Switch";
}

}  // namespace

Scope::Scope(Scope& outer, Region& region)
    : model_(outer.model_), network_(outer.network_), region_(region), outer_(&outer) {}

// A variable's handle stands for its contents, since nothing may assign to it.
const std::map<std::string_view, Scope::Handler>& Scope::handlers() {
  static const std::map<std::string_view, Handler> table{
      {"Case", &Scope::functional_case},      {"Const", &Scope::stored},
      {"Enter", &Scope::from_outer},          {"Exit", &Scope::passed_on},
      {"IdentityN", &Scope::passed_on},       {"If", &Scope::functional_if},
      {"LoopCond", &Scope::passed_on},        {"Merge", &Scope::merged},
      {"NextIteration", &Scope::passed_on},   {"Placeholder", &Scope::unfed},
      {"ReadVariableOp", &Scope::passed_on},  {"StatelessCase", &Scope::functional_case},
      {"StatelessIf", &Scope::functional_if}, {"StatelessWhile", &Scope::functional_while},
      {"Switch", &Scope::switched},           {"VarHandleOp", &Scope::stored},
      {"Variable", &Scope::stored},           {"VariableV2", &Scope::stored},
      {"While", &Scope::functional_while},
  };
  return table;
}

std::vector<std::string_view> Scope::own_ops() {
  std::vector<std::string_view> ops;
  for (const auto& [op, handler] : handlers()) {
    ops.push_back(op);
  }
  return ops;
}

Expr Scope::value(Edge wanted) {
  Edges waiting{wanted};
  while (!waiting.empty()) {
    const Edge edge = waiting.back();
    if (values_.contains(edge)) {
      waiting.pop_back();
      continue;
    }
    const Vertex& vertex = *edge.vertex;
    const size_t count = waiting.size();
    if (!has_lazy_inputs(vertex)) {
      std::copy_if(vertex.inputs.rbegin(), vertex.inputs.rend(), std::back_inserter(waiting),
                   [&](const Edge& input) { return !values_.contains(input); });
    }
    if (waiting.size() > count || has_lazy_inputs(vertex)) {
      require(begun_.insert(&vertex).second, "{} depends on itself", vertex);
    }
    if (waiting.size() > count) continue;
    with_context([&] { import(vertex); }, "{}", vertex);
    require(values_.contains(edge), "{}: its output {} is not supported", vertex, edge.port);
  }
  return values_.at(wanted);
}

Exprs Scope::values(const Edges& edges) {
  Exprs found;
  for (const Edge& edge : edges) {
    found.push_back(value(edge));
  }
  return found;
}

void Scope::import(const Vertex& vertex) {
  region_.builder().name = vertex.name;
  const auto handler = handlers().find(vertex.op);
  const Exprs outputs =
      handler != handlers().end()
          ? (this->*handler->second)(vertex)
          : import_op(vertex.op, region_, values(vertex.inputs), attributes_of(*vertex.source),
                      has_complex_operands(*vertex.source));
  for (size_t port = 0; port < outputs.size(); ++port) {
    const Edge edge{&vertex, port};
    if (!values_.emplace(edge, outputs[port]).second) continue;
    if (region_.depth() == 0 && !outputs[port]->constant()) {
      outputs[port]->names.push_back(to_string(edge));
    }
  }
}

Exprs Scope::stored(const Vertex& vertex) { return {region_.constant(model_.contents_of(vertex))}; }

Exprs Scope::passed_on(const Vertex& vertex) { return values(vertex.inputs); }

Exprs Scope::unfed(const Vertex& vertex) {
  require(outer_ != nullptr, "the outputs need it, but it is not among the inputs");
  return {outer_->value({&vertex, 0})};
}

}  // namespace decant::tensorflow
