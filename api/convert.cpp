// `convert_model`, and `Model::reshape`, which converts again where it can.

#include <algorithm>
#include <filesystem>

#include "decant/api/port_options.h"
#include "decant/ir/outline.h"
#include "decant/passes/optimize.h"
#include "decant/passes/reshape.h"
#include "decant/passes/stateful.h"

namespace decant {
namespace {

namespace fs = std::filesystem;

/// `shape` with the batch set. An axis that is only presumed to be the batch must look like one.
Shape with_batch(const Shape& shape, const Layout& layout, const Dim& batch) {
  require(shape.has_rank(), "it has no known rank, and so no batch; give its shape instead");
  const std::optional<int64_t> axis = batch_axis(shape, layout);
  if (!axis) return shape;
  Dims dims = shape.dims();
  require(!layout.empty() || !dims[0].is_static() || dims[0].value() <= 1 || dims[0] == batch,
          "its shape is {}, whose first axis may not be the batch; name the axis N with --layout",
          shape);
  dims[*axis] = batch.is_static() ? batch : Dim::unknown(batch.bounds());
  return dims;
}

/// A shape that takes both the old sizes and the new.
Shape open_shape(const ShapeChange& change) {
  if (!change.own.has_rank() || !change.wanted.has_rank()) return change.wanted;
  Dims dims = change.own.dims();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != change.wanted[axis]) dims[axis] = Dim::symbol(dims[axis].label());
  }
  return dims;
}

bool has_bodies(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return has_body(node.attrs()); });
}

/// Reads a model and gives it the inputs that the options ask for.
class Reading {
 public:
  Reading(const std::string& path, const ConvertOptions& options)
      : path_(path), options_(options) {}

  /// An importer builds on every size that it is told. So the sizes that are to change are left
  /// open at first, which also keeps the arithmetic on them in the graph.
  Graph read() {
    std::optional<Graph> graph = read_with_open_sizes();
    if (graph && std::ranges::any_of(changes_, &ShapeChange::changes_fixed_axes)) {
      with_context([&] { reshape_inputs(*graph, changes_); }, "{}", path_);
      if (options_.static_shape) return std::move(*graph);
      std::vector<Shape> shapes(changes_.size());
      std::ranges::transform(changes_, shapes.begin(), open_shape);
      set_input_shapes(*graph, shapes);
    } else if (!graph || (narrows() && (options_.static_shape || has_bodies(*graph)))) {
      // Known sizes can rule a branch out.
      return read_declaring(&ShapeChange::wanted);
    }
    for (size_t i = 0; i < changes_.size(); ++i) {
      const Shape& open = graph->parameters()[i]->output()->shape();
      for (int64_t axis = 0; open.has_rank() && axis < open.rank(); ++axis) {
        if (open[axis] == changes_[i].wanted[axis]) continue;
        open_sizes_.emplace_back(open[axis], changes_[i].wanted[axis]);
      }
    }
    return std::move(*graph);
  }

  /// Puts the wanted sizes in the place of those that were left open, whichever axes they are on.
  void close_sizes(Graph& graph) const {
    if (open_sizes_.empty()) return;
    std::vector<Shape> shapes;
    for (const Node* parameter : graph.parameters()) {
      const Shape& shape = shapes.emplace_back(parameter->output()->shape());
      if (!shape.has_rank()) continue;
      Dims dims = shape.dims();
      for (const auto& [open, wanted] : open_sizes_) {
        std::ranges::replace(dims, open, wanted);
      }
      shapes.back() = dims;
    }
    set_input_shapes(graph, shapes);
  }

  /// The inputs, with the types and shapes that are wanted.
  const Ports& inputs() const { return inputs_; }

 private:
  bool narrows() const {
    return std::ranges::any_of(changes_,
                               [](const auto& input) { return input.own != input.wanted; });
  }

  /// Nothing if the model can be imported only once its sizes are known.
  std::optional<Graph> read_with_open_sizes() {
    try {
      return read_declaring(open_shape);
    } catch (const UnsupportedOps&) {
      throw;
    } catch (const Error&) {
      if (!narrows()) throw;
      return std::nullopt;
    }
  }

  Graph read_declaring(const std::function<Shape(const ShapeChange&)>& shape_of) {
    changes_.clear();
    inputs_.clear();
    bool has_batch = false;
    ReadOptions reading{options_.inputs, options_.outputs, options_.saved_model_tags,
                        options_.signature, options_.observe};
    reading.choose_shape = [&](const InputDeclaration& input, const InputOverride& given) {
      Port port{input.name, input.type, input.aliases, input.layout};
      const Layout layout = source_layout(options_, port, inputs_.size());
      Shape& shape = port.type.shape;
      shape = given.shape.value_or(shape);
      if (options_.batch) shape = with_batch(shape, layout, *options_.batch);
      has_batch |= batch_axis(shape, layout).has_value();
      port.type.element = given.type.value_or(port.type.element);
      changes_.push_back({input.type.shape, shape, batch_axis(shape, layout).value_or(0)});
      inputs_.push_back(port);
      return shape_of(changes_.back());
    };
    Graph graph = read_graph(path_, reading);
    require(!options_.batch || has_batch,
            "{}: --batch finds no batch axis among the inputs, which are {}", path_, inputs_);
    return graph;
  }

  const std::string& path_;
  const ConvertOptions& options_;
  std::vector<ShapeChange> changes_;
  Ports inputs_;
  std::vector<std::pair<Dim, Dim>> open_sizes_;
};

void add_state(Graph& graph, const ConvertOptions& options) {
  for (const auto& [input, output] : options.state_pairs) {
    make_stateful(graph, graph.parameters()[find_port(input_ports(graph), input, "input")],
                  graph.results()[find_port(output_ports(graph), output, "output")]);
  }
  if (options.low_latency) keep_recurrent_states(graph, *options.low_latency);
}

void copy_description(const std::vector<Node*>& from, const std::vector<Node*>& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    to[i]->name = from[i]->name;
    to[i]->aliases = from[i]->aliases;
    to[i]->metadata = from[i]->metadata;
  }
}

}  // namespace

/// What it takes to convert a model again with other shapes.
struct Model::Origin {
  bool is_unchanged() const {
    std::error_code missing;
    return fs::last_write_time(path, missing) == modified && !missing;
  }

  std::string path;
  fs::file_time_type modified;
  /// Its `inputs` begin with one entry for each of the model's.
  ConvertOptions options;
};

Model convert_model(const std::string& path, const ConvertOptions& options) {
  const auto report = [&](std::string_view stage, double done) {
    if (options.progress) options.progress(stage, done);
  };
  std::error_code missing;
  Model::Origin origin{fs::absolute(path, missing), fs::last_write_time(path, missing), options};

  report("read", 0);
  Reading reading(path, options);
  Graph graph = reading.read();
  const auto finish = [&] {
    add_processing(graph, reading.inputs(), options);
    if (options.optimize) optimize(graph, {.before_pass = report});
    reading.close_sizes(graph);
    add_state(graph, options);
  };
  with_context(finish, "{}", path);
  if (options.optimize) graph.name = stem_of(path);
  if (!options.model_name.empty()) graph.name = options.model_name;

  Model model(std::move(graph));
  const auto has_target = [](const PortLayouts& entry) { return !entry.target.empty(); };
  if (std::ranges::any_of(options.layouts, has_target) || !options.state_pairs.empty())
    return model;
  std::vector<InputOverride>& inputs = origin.options.inputs;
  std::erase_if(inputs, [](const InputOverride& input) { return !input.value; });
  for (auto input = reading.inputs().rbegin(); input != reading.inputs().rend(); ++input) {
    inputs.insert(inputs.begin(), {.name = input->name, .type = input->type.element});
  }
  origin.options.batch.reset();
  origin.options.progress = nullptr;
  origin.options.observe = nullptr;
  model.origin_ = std::make_shared<Model::Origin>(std::move(origin));
  return model;
}

void Model::reshape(const std::vector<Shape>& shapes) {
  const Ports ports = inputs();
  require(shapes.size() == ports.size(), "{} shapes were given, but the inputs are {}",
          shapes.size(), ports);
  if (origin_ && origin_->is_unchanged()) {
    ConvertOptions options = origin_->options;
    options.layouts.clear();
    for (size_t i = 0; i < shapes.size(); ++i) {
      options.inputs[i].shape = shapes[i];
      options.layouts.push_back({options.inputs[i].name, ports[i].layout});
    }
    Model again = convert_model(origin_->path, options);
    copy_description(graph_.parameters(), again.graph_.parameters());
    copy_description(graph_.results(), again.graph_.results());
    again.graph_.name = graph_.name;
    again.graph_.metadata = graph_.metadata;
    *this = std::move(again);
    return;
  }

  const bool is_from_file = !graph_.source_files.empty();
  std::vector<ShapeChange> changes;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Shape& own = ports[i].type.shape;
    require(!own.has_rank() || (shapes[i].has_rank() && shapes[i].rank() == own.rank()),
            "the input {} cannot take the shape {}; give one size per axis", ports[i], shapes[i]);
    const ShapeChange& change = changes.emplace_back(
        ShapeChange{own, shapes[i], batch_axis(own, ports[i].layout).value_or(0)});
    for (int64_t axis = 0; is_from_file && own.has_rank() && axis < own.rank(); ++axis) {
      require(axis == change.batch_axis || !change.changes_fixed_axis(axis),
              "axis {} of the input {} is built into the graph, and the model or its file has "
              "changed since it was read; reshape it before anything else",
              axis, ports[i]);
    }
  }
  Graph graph = graph_.clone();
  reshape_inputs(graph, changes,
                 is_from_file ? BatchProof::everywhere : BatchProof::after_rewrites);
  graph_ = std::move(graph);
  origin_.reset();
}

void Model::set_batch(const Dim& batch) {
  std::vector<Shape> shapes;
  for (const Port& input : inputs()) {
    const auto change = [&] { return with_batch(input.type.shape, input.layout, batch); };
    shapes.push_back(with_context(change, "input '{}'", input.name));
  }
  reshape(shapes);
}

}  // namespace decant
