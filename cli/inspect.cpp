#include <algorithm>
#include <nlohmann/json.hpp>

#include "decant/cli/commands.h"
#include "decant/cli/graphviz.h"

namespace decant::cli {
namespace {

using Json = nlohmann::ordered_json;

/// "25.6 M"
std::string abbreviated(double count) {
  for (const auto& [unit, letter] : {std::pair(1e12, 'T'), {1e9, 'G'}, {1e6, 'M'}, {1e3, 'k'}}) {
    if (count >= unit) return concat("{:.4g} {}", count / unit, letter);
  }
  return concat("{}", count);
}

/// "Convolution 53, Add 16", the most frequent first.
std::string listed(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  Strings parts;
  for (const auto& [op, count] : sorted) {
    parts.push_back(concat("{} {}", op, count));
  }
  return parts.empty() ? "none" : join(parts);
}

void print_row(std::string_view title, const std::string& text) {
  fmt::print("{:<12}{}\n", title, text);
}

void print_text(const Summary& summary) {
  for (const Port& port : summary.inputs) {
    print_row("input", to_string(port));
  }
  for (const Port& port : summary.outputs) {
    print_row("output", summary.model ? to_string(port) : concat("'{}'", port.name));
  }
  print_row("source ops", listed(summary.source_ops));
  for (const auto& [op, gap] : summary.unsupported) {
    print_row("unsupported", concat("{}: {}, such as '{}'", op, gap.count, gap.first_node));
  }
  if (!summary.model) return;
  print_row("converted", listed(summary.ops));
  print_row("parameters", concat("{}, in {:.1f} MiB", abbreviated(summary.parameters),
                                 summary.parameter_bytes / 1048576.0));
  print_row("FLOPs", summary.flops.is_static()
                         ? abbreviated(summary.flops.value())
                         : concat("{} (give shapes in --input for a number)", summary.flops));
}

/// A number, or else an expression as text.
Json json_of(const Dim& dim) { return dim.is_static() ? Json(dim.value()) : Json(to_string(dim)); }

Json json_of(const Ports& ports, bool are_typed) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json& entry = list.emplace_back(Json::object());
    entry["name"] = port.name;
    if (!are_typed) continue;
    entry["type"] = to_string(port.type.element);
    entry["shape"] = port.type.shape.has_rank() ? Json::array() : Json();
    for (int64_t axis = 0; port.type.shape.has_rank() && axis < port.type.shape.rank(); ++axis) {
      entry["shape"].push_back(json_of(port.type.shape[axis]));
    }
    if (!port.layout.empty()) entry["layout"] = to_string(port.layout);
  }
  return list;
}

void print_json(const Summary& summary) {
  Json report;
  report["inputs"] = json_of(summary.inputs, true);
  report["outputs"] = json_of(summary.outputs, summary.model.has_value());
  report["source_ops"] = summary.source_ops;
  Json& unsupported = report["unsupported"] = Json::object();
  for (const auto& [op, gap] : summary.unsupported) {
    unsupported[op]["count"] = gap.count;
    unsupported[op]["example"] = gap.first_node;
  }
  if (summary.model) {
    report["ops"] = summary.ops;
    report["parameters"] = summary.parameters;
    report["parameter_bytes"] = summary.parameter_bytes;
    report["flops"] = json_of(summary.flops);
  }
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

void inspect(const InspectFlags& flags) {
  Conversion conversion = parse_conversion(flags.conversion);
  conversion.convert.static_shape = true;
  const Summary summary = decant::inspect(conversion.input_model, conversion.convert);
  (flags.json ? print_json : print_text)(summary);
  if (flags.graph.empty()) return;
  require(summary.model.has_value(),
          "a model with unsupported ops cannot be drawn; cut them off with --input or --output");
  draw(to_dot(summary.model->graph()), flags.graph);
}

}  // namespace decant::cli
