#pragma once

#include <set>

#include "decant/frontends/tensorflow/model.h"
#include "decant/ir/algebra.h"

namespace decant::tensorflow {

/// Imports the vertices of a network into a region, each when it is first needed.
class Scope {
 public:
  Scope(Model& model, const Network& network, Region& region)
      : model_(model), network_(network), region_(region) {}

  /// Gives an edge its value, so that nothing before it is imported for its sake.
  void bind(Edge edge, Expr value) { values_[edge] = value; }
  Expr value(Edge edge);
  Exprs values(const Edges& edges);

  /// The ops that a scope imports itself rather than through the table.
  static std::vector<std::string_view> own_ops();

 private:
  using Handler = Exprs (Scope::*)(const Vertex&);
  static const std::map<std::string_view, Handler>& handlers();

  /// For a branch, a loop's condition or its body, whose vertices lie among those of `outer`.
  Scope(Scope& outer, Region& region);

  void import(const Vertex& vertex);
  Exprs stored(const Vertex& vertex);
  Exprs passed_on(const Vertex& vertex);
  Exprs unfed(const Vertex& vertex);

  // Control flow through functions.
  Exprs call(const std::string& function, Region& region, const Exprs& arguments);
  Exprs functional_if(const Vertex& vertex);
  Exprs functional_case(const Vertex& vertex);
  Exprs functional_while(const Vertex& vertex);

  // TensorFlow 1's control flow, which freezing also produces.
  Exprs from_outer(const Vertex& vertex);
  Exprs switched(const Vertex& vertex);
  Exprs merged(const Vertex& vertex);
  void import_frame(const Vertex& condition);

  Model& model_;
  const Network& network_;
  Region& region_;
  Scope* outer_ = nullptr;
  std::map<Edge, Expr> values_;
  std::set<const Vertex*> begun_;
};

}  // namespace decant::tensorflow
