// If, Loop and Scan.

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/ir/composites/flow.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// The values, by way of nodes that fail when they run unless `holds` is true.
Exprs guarded(Exprs values, Expr holds) {
  Region& region = holds.region();
  region.builder().name += ", whose other branch does not suit the shapes";
  const Expr zero = as_scalar(slice(region.ints({0}), 0, 0, cast(as_scalar(holds), i64)));
  for (Expr& value : values) {
    value = gather(unsqueeze(value, {0}), zero, 0);
  }
  return values;
}

/// Whether a branch, and the rest of the graph after it, suit the shapes at hand.
bool is_viable(NodeReader& node, const Branch& branch) {
  try {
    Region scratch(&node.region());
    node.scope().rehearse_rest(branch(scratch), scratch);
    return true;
  } catch (const OperandError&) {
    return false;
  }
}

/// Exporters keep branches that can only fail: one that is meant for other input shapes, or one
/// that gives a rank which the next layer does not take. Leaving such a branch out keeps the ranks
/// known, and OpenVINO runs nothing without them.
Exprs import_if(NodeReader& node) {
  const auto branch = [&](std::string_view name) -> Branch {
    return [&node, graph = node.get<Subgraph>(name)](Region& region) {
      return node.scope().import_nested(*graph, {}, region);
    };
  };
  const Expr condition = node.input(0);
  const Branch if_true = branch("then_branch");
  const Branch if_false = branch("else_branch");
  const auto only_viable_branch = [&]() -> std::optional<Exprs> {
    if (condition->scalar()) return std::nullopt;
    const bool may_be_true = is_viable(node, if_true);
    if (may_be_true == is_viable(node, if_false)) return std::nullopt;
    return guarded((may_be_true ? if_true : if_false)(node.region()),
                   may_be_true ? condition : ~condition);
  };

  Exprs outputs;
  try {
    outputs = choose(node.region(), condition, if_true, if_false);
  } catch (const OperandError&) {
    if (const std::optional<Exprs> only = only_viable_branch()) return *only;
    throw;
  }
  const bool are_ranked = std::ranges::all_of(outputs, [](Expr x) { return x.shape().has_rank(); });
  return are_ranked ? outputs : only_viable_branch().value_or(outputs);
}

/// Some exporters declare a body's iteration number and condition as vectors of one element.
Expr as_declared(Expr scalar, const GraphDef& body, size_t input) {
  const std::optional<ValueType>& type = body.inputs[input].type;
  return type && type->shape.has_rank() && type->shape.rank() == 1 ? unsqueeze(scalar, {0})
                                                                   : scalar;
}

Exprs import_loop(NodeReader& node) {
  const GraphDef& body = *node.get<Subgraph>("body");
  const Expr count = node.optional_input(0);
  const Expr condition = node.optional_input(1);
  require(count || condition, "with neither a trip count nor a condition it would never end");
  require(body.inputs.size() >= 2 && !body.outputs.empty(), "its body lacks the condition");

  const auto step = [&](Expr iteration, Exprs arguments) {
    Region& region = iteration.region();
    const Expr going = region.scalar(1, boolean);
    arguments.insert(arguments.begin(),
                     {as_declared(iteration, body, 0), as_declared(going, body, 1)});
    Exprs results = node.scope().import_nested(body, arguments, region);
    results[0] = condition ? as_scalar(results[0]) : going;
    return results;
  };
  return loop(node.region(), count ? maximum(count, 0) : node.region().integer(-1),
              condition ? condition : node.region().scalar(1, boolean), node.inputs(2), step);
}

/// How a Scan walks one of its inputs, or lays out one of its outputs.
struct Walk {
  int64_t axis;
  bool is_reversed;
};

std::vector<Walk> read_walks(NodeReader& node, std::string_view axes_name,
                             std::string_view directions_name, size_t count) {
  const Ints axes = node.get<Ints>(axes_name, Ints(count, 0));
  const Ints directions = node.get<Ints>(directions_name, Ints(count, 0));
  require(axes.size() == count && directions.size() == count, "'{}' and '{}' must have {} entries",
          axes_name, directions_name, count);
  std::vector<Walk> walks(count);
  for (size_t i = 0; i < count; ++i) {
    walks[i] = {axes[i], directions[i] != 0};
  }
  return walks;
}

/// The states come first among both the inputs and the outputs.
size_t count_states(NodeReader& node, const Exprs& inputs) {
  const size_t scanned = node.count("num_scan_inputs");
  require(scanned <= inputs.size(), "'num_scan_inputs' is {}, but it has {} inputs", scanned,
          inputs.size());
  return inputs.size() - scanned;
}

Exprs scan(NodeReader& node, Region& region, const Exprs& inputs,
           std::string_view directions_name) {
  const GraphDef& body = *node.get<Subgraph>("body");
  const size_t states = count_states(node, inputs);
  const auto walks = read_walks(node, "scan_input_axes", directions_name, inputs.size() - states);

  const auto step = [&](Expr iteration, Exprs arguments) {
    for (size_t i = 0; i < walks.size(); ++i) {
      const Expr index = walks[i].is_reversed ? -1 - iteration : iteration;
      arguments.push_back(gather(inputs[states + i], index, walks[i].axis));
    }
    return node.scope().import_nested(body, arguments, iteration.region());
  };
  Exprs outputs = repeat(region, size_of(inputs[states], walks[0].axis),
                         Exprs(inputs.begin(), inputs.begin() + states), step);

  const auto layouts =
      read_walks(node, "scan_output_axes", "scan_output_directions", outputs.size() - states);
  for (size_t i = 0; i < layouts.size(); ++i) {
    Expr& output = outputs[states + i];
    if (layouts[i].is_reversed) output = flip(output, 0);
    if (layouts[i].axis != 0) output = move_axis(output, 0, layouts[i].axis);
  }
  return outputs;
}

/// In opset 8 every tensor has a batch axis in front, and each sample a length of its own.
Exprs batched_scan(NodeReader& node) {
  const Expr lengths = node.optional_input(0);
  const Exprs inputs = node.inputs(1);
  const size_t states = count_states(node, inputs);
  return repeat(node.region(), size_of(inputs[0], 0), {}, [&](Expr sample, const Exprs& /*none*/) {
    Exprs own;
    for (const Expr& input : inputs) {
      const Expr whole = gather(input, sample, 0);
      const bool is_cut = lengths && own.size() >= states;
      own.push_back(is_cut ? slice(whole, 0, 0, gather(lengths, sample, 0)) : whole);
    }
    Exprs outputs = scan(node, sample.region(), own, "directions");
    for (size_t i = states; lengths && i < outputs.size(); ++i) {
      outputs[i] = pad_axis(outputs[i], 0, 0, size_of(inputs[states], 1) - size_of(outputs[i], 0));
    }
    return outputs;
  });
}

}  // namespace

Importers control_flow_importers() {
  using Node = NodeReader&;
  return {
      {"If", 1, import_if},
      {"Loop", 1, import_loop},
      {"Scan", 8, batched_scan},
      {"Scan", 9,
       [](Node node) { return scan(node, node.region(), node.inputs(), "scan_input_directions"); }},
  };
}

}  // namespace decant::onnx
