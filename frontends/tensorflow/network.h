#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "decant/ir/attributes.h"
#include "decant/ir/unique_names.h"
#include "schema.pb.h"

namespace decant::tensorflow {

struct Vertex;

/// One output of a vertex.
struct Edge {
  const Vertex* vertex;
  size_t port;

  auto operator<=>(const Edge&) const = default;
};
using Edges = std::vector<Edge>;

/// A node, with its inputs looked up.
struct Vertex {
  std::string name;
  std::string_view op;
  /// Null for a function's argument.
  const proto::Node* source = nullptr;
  Edges inputs;
  /// What must only run before it.
  std::vector<const Vertex*> controls;
  /// For a Switch that ends a loop of TensorFlow 1, this is the same for all of that loop's.
  const Vertex* loop_condition() const;
};

/// "name:0"
std::string to_string(const Edge& edge);
/// "node 'conv1' (Conv2D)"
std::string to_string(const Vertex& vertex);
/// What an edge passes on unchanged, or the edge itself.
Edge origin_of(Edge edge);

using Library = std::map<std::string_view, const proto::Function*>;
Library library_of(const proto::Graph& graph);
const proto::Function& find_function(const Library& library, std::string_view name);

/// The part of a graph or a function that some of its tensors need, as one flat list. A call is
/// inlined, and leaves an IdentityN of the function's results in its place.
class Network {
 public:
  /// A root is a tensor or a node, as the graph's own nodes would name it.
  Network(const proto::Graph& graph, const Strings& roots, const Library& library);
  Network(const proto::Function& function, const Library& library);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  const std::deque<Vertex>& vertices() const { return vertices_; }
  const Edges& arguments() const { return arguments_; }
  const Edges& results() const { return results_; }
  /// Makes one input of a vertex read a new argument, which it returns.
  Edge detach(size_t vertex, size_t input);
  /// What a function runs for its effects.
  const std::vector<const Vertex*>& effects() const { return effects_; }

 private:
  /// The graph, or one call of a function.
  struct Frame {
    struct Entry {
      const proto::Node* source;
      Vertex* vertex = nullptr;
    };
    std::unordered_map<std::string_view, Entry> nodes;
    std::unordered_map<std::string_view, Edge> arguments;
    int depth = 0;
  };

  Frame& add_frame(const google::protobuf::RepeatedPtrField<proto::Node>& nodes, int depth);
  Edges call(const proto::Function& function, const Edges& arguments, int depth,
             std::vector<const Vertex*>& effects);
  Edge find(Frame& frame, std::string_view reference);
  void connect(Frame& frame, Vertex& vertex);
  void connect_all();

  const Library& library_;
  std::deque<Vertex> vertices_;
  Edges arguments_;
  Edges results_;
  std::vector<const Vertex*> effects_;
  std::deque<Frame> frames_;
  std::vector<std::pair<Frame*, Vertex*>> unconnected_;
  UniqueNames names_;
};

}  // namespace decant::tensorflow
