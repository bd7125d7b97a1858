#include "decant/ir/outline.h"

#include <algorithm>
#include <set>

#include "decant/ir/spelling.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

using Edge = std::pair<size_t, size_t>;

/// A tensor or, with an edge, only one node's use of it.
struct Place {
  size_t tensor;
  std::optional<Edge> edge;

  auto operator<=>(const Place&) const = default;
};

enum class Side { input, output };

std::optional<size_t> port_number(std::string_view text) {
  const bool is_number = !text.empty() && text.size() < 10 &&
                         text.find_first_not_of("0123456789") == std::string_view::npos;
  return is_number ? std::optional(parse_unsigned(text)) : std::nullopt;
}

class Finder {
 public:
  explicit Finder(const Outline& outline) : outline_(outline) {}

  /// A name is a tensor's; or else a node's with a port; or else a node's, for its first port.
  Place find(const std::string& name, Side side) const {
    for (const Outline::Input& input : outline_.inputs) {
      if (is_called(input.tensor, name)) return {input.tensor};
    }
    for (size_t tensor = 0; tensor < outline_.tensors.size(); ++tensor) {
      if (is_called(tensor, name)) return {tensor};
    }
    std::set<Place> readings;
    const size_t first = name.find(':');
    const size_t last = name.rfind(':');
    if (first != std::string::npos) {
      add_ports(readings, name.substr(first + 1), port_number(name.substr(0, first)), Side::input);
      add_ports(readings, name.substr(0, last), port_number(name.substr(last + 1)), Side::output);
    }
    if (readings.empty()) add_ports(readings, name, 0, side);
    if (readings.empty()) fail_to_find(name);
    require(readings.size() == 1, "'{}' could mean {} different tensors; use a tensor's own name",
            name, readings.size());
    return *readings.begin();
  }

 private:
  bool is_called(size_t tensor, const std::string& name) const {
    return std::ranges::count(outline_.tensors[tensor], name) > 0;
  }

  void add_ports(std::set<Place>& places, const std::string& name, std::optional<size_t> port,
                 Side side) const {
    for (size_t i = 0; port && i < outline_.nodes.size(); ++i) {
      const Outline::Operation& node = outline_.nodes[i];
      if (node.name != name) continue;
      const bool is_input = side == Side::input && !node.inputs.empty();
      const std::vector<size_t>& tensors = is_input ? node.inputs : node.outputs;
      require(*port < tensors.size() && tensors[*port] != Outline::none, "node '{}' has no {} {}",
              name, is_input ? "input" : "output", *port);
      places.insert({tensors[*port], is_input ? std::optional(Edge(i, *port)) : std::nullopt});
    }
  }

  [[noreturn]] void fail_to_find(const std::string& name) const {
    Strings known;
    for (const Strings& names : outline_.tensors) {
      known.insert(known.end(), names.begin(), names.end());
    }
    for (const Outline::Operation& node : outline_.nodes) {
      known.push_back(node.name);
    }
    Strings inputs;
    for (const Outline::Input& input : outline_.inputs) {
      inputs.push_back(concat("'{}' {}", outline_.tensors[input.tensor][0], input.type));
    }
    fail("the model, whose inputs are {}, has no tensor or node named '{}'{}",
         inputs.empty() ? "none" : join(inputs), name, suggestion(name, known));
  }

  const Outline& outline_;
};

/// Works out a part's inputs and the nodes that it needs.
class Cutter {
 public:
  Cutter(const Outline& outline, const ReadOptions& options)
      : outline_(outline), options_(options), needed_(outline.nodes.size()) {
    for (const InputOverride& given : options.inputs) {
      require(!given.name.empty() || options.inputs.size() == outline.inputs.size(),
              "{} inputs were described without their names, but the model has {}",
              options.inputs.size(), outline.inputs.size());
      const Place place = given.name.empty() ? Place{outline.inputs[listed_.size()].tensor}
                                             : Finder(outline).find(given.name, Side::input);
      require(!is_listed(place), "input '{}' is described twice", given.name);
      listed_.push_back(place);
    }
  }

  std::vector<bool> follow(const std::vector<Part::Output>& outputs) {
    producers_.assign(outline_.tensors.size(), Outline::none);
    for (size_t node = 0; node < outline_.nodes.size(); ++node) {
      for (const size_t tensor : outline_.nodes[node].outputs) {
        if (tensor != Outline::none) producers_[tensor] = node;
      }
    }
    std::vector<Place> open(outputs.size());
    std::ranges::transform(outputs, open.begin(),
                           [](const auto& end) { return Place{end.tensor}; });
    while (!open.empty()) {
      const Place place = open.back();
      open.pop_back();
      const size_t node = producers_[place.tensor];
      if (is_listed(place) || is_listed({place.tensor}) || node == Outline::none) {
        reached_.insert(is_listed(place) ? place : Place{place.tensor});
        continue;
      }
      if (needed_[node]) continue;
      needed_[node] = true;
      const std::vector<size_t>& inputs = outline_.nodes[node].inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != Outline::none) open.push_back({inputs[i], Edge(node, i)});
      }
    }
    return needed_;
  }

  /// The part's inputs: the model's own that stay, and then the new ones.
  std::vector<Place> inputs() const {
    std::vector<Place> cuts;
    for (size_t i = 0; i < listed_.size(); ++i) {
      if (!is_inner(listed_[i])) continue;
      require(reached_.contains(listed_[i]), "no output depends on '{}', so it cannot be an input",
              options_.inputs[i].name);
      cuts.push_back(listed_[i]);
    }
    std::vector<Place> places;
    for (const Outline::Input& input : outline_.inputs) {
      const Place place{input.tensor};
      const bool is_needed = reached_.contains(place);
      require(!is_needed || cuts.empty() || is_listed(place),
              "the outputs still depend on the input '{}'; list it too, or cut every path from it",
              outline_.tensors[input.tensor][0]);
      if (is_needed || is_listed(place) || (cuts.empty() && options_.outputs.empty())) {
        places.push_back(place);
      }
    }
    places.insert(places.end(), cuts.begin(), cuts.end());
    return places;
  }

  InputDeclaration declaration(const Place& place) const {
    const size_t position = std::ranges::find(listed_, place) - listed_.begin();
    const InputOverride given = is_listed(place) ? options_.inputs[position] : InputOverride{};
    Strings names = stands_for_tensor(place) ? outline_.tensors[place.tensor] : Strings{};
    if (!given.name.empty() && std::ranges::count(names, given.name) == 0) {
      names.push_back(given.name);
    }
    const Outline::Input* own = own_input(place.tensor);
    return {names[0], own ? own->type : inner_type(place, given),
            Strings(names.begin() + 1, names.end()), own ? own->layout : Layout()};
  }

  /// The user's options, with each input under the name that it is declared with.
  ReadOptions resolved(const std::vector<Place>& places,
                       const std::vector<InputDeclaration>& declared) const {
    ReadOptions options = options_;
    for (size_t i = 0; i < listed_.size(); ++i) {
      options.inputs[i].name =
          declared[std::ranges::find(places, listed_[i]) - places.begin()].name;
    }
    const bool is_cut =
        std::ranges::any_of(listed_, [&](const Place& place) { return is_inner(place); });
    if (outline_.keeps_port_order && !is_cut) {
      std::ranges::sort(options.inputs, {}, [&](const InputOverride& input) {
        return std::ranges::find(declared, input.name, &InputDeclaration::name);
      });
    }
    return options;
  }

 private:
  bool is_listed(const Place& place) const { return std::ranges::count(listed_, place) > 0; }

  bool is_inner(const Place& place) const { return place.edge || !own_input(place.tensor); }

  const Outline::Input* own_input(size_t tensor) const {
    const auto found = std::ranges::find(outline_.inputs, tensor, &Outline::Input::tensor);
    return found == outline_.inputs.end() ? nullptr : &*found;
  }

  /// Whether nothing else of the tensor is left in the part, so that the place can have its names.
  bool stands_for_tensor(const Place& place) const {
    if (!place.edge) return true;
    const size_t producer = producers_[place.tensor];
    return std::ranges::count(reached_, place.tensor, &Place::tensor) == 1 &&
           (producer == Outline::none || !needed_[producer]);
  }

  ValueType inner_type(const Place& place, const InputOverride& given) const {
    const Strings& names = outline_.tensors[place.tensor];
    std::optional<ValueType> type;
    if (options_.infer_inner && !names.empty()) type = options_.infer_inner(names[0]);
    if (type) return *type;
    require(given.shape || given.value,
            "the shape of '{0}' cannot be inferred; give it, as in '{0}[1,64,?,?]'", given.name);
    return {given.type.value_or(ElementType::f32), given.shape.value_or(Shape::unranked())};
  }

  const Outline& outline_;
  const ReadOptions& options_;
  std::vector<Place> listed_;      ///< One for each of the options' inputs.
  std::vector<size_t> producers_;  ///< By tensor.
  std::vector<bool> needed_;
  std::set<Place> reached_;
};

std::string describe(const UnsupportedOps::Gaps& gaps, std::string_view remedy) {
  std::string text = concat(
      "the model has ops that Decant does not support; {}, or cut them off with --input or "
      "--output:",
      remedy);
  for (const auto& [op, gap] : gaps) {
    text += concat("\n  {}: {} {} '{}'", op, gap.count, gap.count == 1 ? "node," : "nodes, such as",
                   gap.first_node);
  }
  return text;
}

}  // namespace

Part::Part(const Outline& outline, const ReadOptions& options, Graph& graph) {
  if (options.observe) options.observe(outline);
  for (const std::string& name : options.outputs) {
    outputs_.push_back({Finder(outline).find(name, Side::output).tensor, name});
  }
  const bool are_own = outline.keeps_port_order &&
                       std::ranges::is_permutation(outputs_, outline.outputs, {}, &Output::tensor);
  if (are_own) outputs_.clear();
  for (size_t i = 0; (are_own || options.outputs.empty()) && i < outline.outputs.size(); ++i) {
    outputs_.push_back({outline.outputs[i]});
  }

  Cutter cutter(outline, options);
  needed_ = cutter.follow(outputs_);
  const std::vector<Place> places = cutter.inputs();
  std::vector<InputDeclaration> declared(places.size());
  std::ranges::transform(places, declared.begin(),
                         [&](const Place& place) { return cutter.declaration(place); });
  const Values values = declare_inputs(graph, declared, cutter.resolved(places, declared));
  for (size_t i = 0; i < places.size(); ++i) {
    (places[i].edge ? by_edge_[*places[i].edge] : by_tensor_[places[i].tensor]) = values[i];
  }
}

Value* Part::input_for(size_t tensor) const {
  const auto found = by_tensor_.find(tensor);
  return found == by_tensor_.end() ? nullptr : found->second;
}

Value* Part::input_at(size_t node, size_t input) const {
  const auto found = by_edge_.find({node, input});
  return found == by_edge_.end() ? nullptr : found->second;
}

UnsupportedOps::UnsupportedOps(Gaps gaps, std::string_view remedy)
    : Error(describe(gaps, remedy)), gaps_(std::move(gaps)) {}

}  // namespace decant
