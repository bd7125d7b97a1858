#include "decant/api/port_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "decant/passes/preprocess.h"

namespace decant {
namespace {

using enum ProcessingStep::Kind;

bool is_called(const Port& port, const std::string& name) {
  return port.name == name || std::ranges::count(port.aliases, name) > 0;
}

/// The numbers for each input; none for an input without an entry.
std::vector<Reals> values_by_input(const std::vector<ChannelValues>& entries, const Ports& inputs,
                                   std::string_view flag) {
  std::vector<Reals> values(inputs.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string& name = entries[i].input;
    require(!name.empty() || entries.size() == inputs.size(),
            "{} has {} entries without names, but the inputs are {}", flag, entries.size(), inputs);
    const auto find = [&] { return name.empty() ? i : find_port(inputs, name, "input"); };
    Reals& numbers = values[with_context(find, "{}", flag)];
    require(numbers.empty(), "{} names '{}' twice", flag, name);
    numbers = entries[i].numbers;
  }
  return values;
}

/// All that the entries say of a port. Only an input has a `position`.
PortLayouts layouts_for(const ConvertOptions& options, const Port& port,
                        std::optional<size_t> position) {
  PortLayouts found{port.name, port.layout};
  for (size_t i = 0; i < options.layouts.size(); ++i) {
    const PortLayouts& entry = options.layouts[i];
    if (entry.port.empty() ? position != i : !is_called(port, entry.port)) continue;
    if (!entry.source.empty()) found.source = entry.source;
    if (!entry.target.empty()) found.target = entry.target;
  }
  return found;
}

Processing layout_processing(const PortLayouts& layouts) {
  require(!layouts.source.empty() || layouts.target.empty(),
          "'{}' is given a target layout, but its source layout is not known; give that too",
          layouts.port);
  return {.tensor_layout = layouts.target, .model_layout = layouts.source};
}

void check_layout_entries(const ConvertOptions& options, const Ports& inputs, Ports ports) {
  const size_t unnamed = std::ranges::count(options.layouts, std::string(), &PortLayouts::port);
  require(unnamed == 0 || unnamed == inputs.size(),
          "{} layouts are given without names, but the inputs are {}", unnamed, inputs);
  ports.insert(ports.begin(), inputs.begin(), inputs.end());
  for (const PortLayouts& entry : options.layouts) {
    if (!entry.port.empty()) find_port(ports, entry.port, "port");
  }
}

/// The layout's C. Without one, the only axis of that size among the two that can hold an image's
/// channels.
std::optional<int64_t> channel_axis(const Shape& shape, const Layout& layout, int64_t channels) {
  if (!shape.has_rank()) return std::nullopt;
  if (const std::optional<int64_t> axis = layout.find("C", shape.rank())) return axis;
  if (shape.rank() < 3) return std::nullopt;
  const int64_t first = shape.rank() == 3 ? 0 : 1;
  const int64_t last = shape.rank() - 1;
  if ((shape[first] == channels) == (shape[last] == channels)) return std::nullopt;
  return shape[first] == channels ? first : last;
}

/// Collects the steps for one input, and says in words what they do.
class InputSteps {
 public:
  InputSteps(const Port& input, const PortLayouts& layouts)
      : input_(input), processing_(layout_processing(layouts)) {
    processing_.tensor_type = input.type.element;
    processing_.steps = {{convert_type}};
    if (!layouts.target.empty()) processing_.steps.push_back({convert_layout});
  }

  /// Declines unless the input has three channels.
  bool add_reversal() {
    const Shape& shape = input_.type.shape;
    const std::optional<int64_t> axis = channel_axis(shape, processing_.model_layout, 3);
    if (!axis || !may_equal(shape[*axis], 3)) return false;
    processing_.steps.push_back({.kind = reverse_channels, .axis = axis});
    words_.emplace_back("has its channels reversed");
    return true;
  }

  void add_arithmetic(ProcessingStep::Kind kind, const Reals& numbers) {
    if (numbers.empty()) return;
    const Shape& shape = input_.type.shape;
    const auto axis = channel_axis(shape, processing_.model_layout, std::ssize(numbers));
    require(axis || numbers.size() == 1,
            "it cannot be told which axis of the input {} holds the {} channels; name it with "
            "--layout",
            input_, numbers.size());
    require(numbers.size() == 1 || may_equal(shape[*axis], std::ssize(numbers)),
            "the input {} has {} channels, but {} numbers were given", input_,
            shape.has_rank() && axis ? shape[*axis] : Dim(), numbers.size());
    processing_.steps.push_back({.kind = kind, .numbers = numbers, .axis = axis});
    const std::string list = fmt::format("[{}]", fmt::join(numbers, ","));
    words_.push_back(kind == subtract ? concat("has {} subtracted", list)
                                      : "is divided by " + list);
  }

  const Processing& processing() const { return processing_; }
  const Strings& words() const { return words_; }

 private:
  const Port& input_;
  Processing processing_;
  Strings words_;
};

}  // namespace

Layout source_layout(const ConvertOptions& options, const Port& input, size_t position) {
  return layouts_for(options, input, position).source;
}

std::optional<int64_t> batch_axis(const Shape& shape, const Layout& layout) {
  if (!shape.has_rank() || shape.rank() == 0) return std::nullopt;
  return layout.empty() ? 0 : layout.find("N", shape.rank());
}

void add_processing(Graph& graph, const Ports& inputs, const ConvertOptions& options) {
  const Ports outputs = output_ports(graph);
  check_layout_entries(options, inputs, outputs);
  const std::vector<Reals> means = values_by_input(options.mean_values, inputs, "--mean_values");
  const std::vector<Reals> scales = values_by_input(options.scale_values, inputs, "--scale_values");

  bool has_reversed = false;
  Strings notes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    InputSteps steps(inputs[i], layouts_for(options, inputs[i], i));
    if (options.reverse_input_channels) has_reversed |= steps.add_reversal();
    steps.add_arithmetic(subtract, means[i]);
    steps.add_arithmetic(divide, options.scale ? Reals{*options.scale} : scales[i]);
    add_preprocessing(graph, i, steps.processing());
    if (steps.words().empty()) continue;
    notes.push_back(concat("'{}' {}", inputs[i].name, join(steps.words(), ", then ")));
  }
  require(has_reversed || !options.reverse_input_channels,
          "--reverse_input_channels finds no input with three channels among {}; name their axis "
          "with --layout",
          inputs);
  if (!notes.empty()) graph.metadata.emplace_back(preprocessing_note, join(notes, "; "));

  for (size_t i = 0; i < outputs.size(); ++i) {
    add_postprocessing(graph, i, layout_processing(layouts_for(options, outputs[i], std::nullopt)));
  }
}

}  // namespace decant
