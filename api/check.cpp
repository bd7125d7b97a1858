#include "decant/api/check.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "decant/ir/convert.h"
#include "decant/passes/compress.h"

namespace decant {
namespace {

using TensorsByName = std::map<std::string, Tensor>;

void measure_floats(const Tensor& expected, const Tensor& found, Difference& difference) {
  const Reals wanted = to_vector<double>(expected);
  const Reals given = to_vector<double>(found);
  double largest = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted[i])) largest = std::max(largest, std::abs(wanted[i]));
    if (wanted[i] == given[i] || (std::isnan(wanted[i]) && std::isnan(given[i]))) continue;
    const double error = std::abs(wanted[i] - given[i]);
    difference.absolute = std::max(difference.absolute, std::isnan(error) ? INFINITY : error);
  }
  if (difference.absolute > 0) difference.relative = difference.absolute / largest;
}

Difference compare(const std::string& name, const Tensor& expected, const Tensor& found) {
  Difference difference{name};
  if (expected.type() != found.type() || expected.dims() != found.dims()) {
    return {name, INFINITY, INFINITY,
            concat("expected {}{}, found {}{}", expected.type(), expected.dims(), found.type(),
                   found.dims())};
  }
  if (is_float(expected.type())) {
    measure_floats(expected, found, difference);
  } else if (expected.type() > ElementType::string) {
    for (int64_t i = 0; i < expected.size(); ++i) {
      const Difference item = compare(name, expected.data<Tensor>()[i], found.data<Tensor>()[i]);
      if (item.relative > difference.relative) difference = item;
    }
  } else if (Constant(expected) != Constant(found)) {
    if (!is_object(expected.type())) measure_floats(expected, found, difference);
    difference.relative = INFINITY;
    difference.remark = concat("{} elements must be equal", expected.type());
  }
  return difference;
}

/// The computed tensors that have a name, in the order in which they are made.
std::vector<std::pair<std::string, Value*>> named_tensors(const Graph& graph) {
  std::vector<std::pair<std::string, Value*>> tensors;
  for (const Node& node : graph.nodes()) {
    for (Value* output : node.outputs()) {
      if (node.inputs().empty()) break;
      for (const std::string& name : output->names) {
        tensors.emplace_back(name, output);
      }
    }
  }
  return tensors;
}

void run_on_bodies_too(const Pass& pass, Graph& graph) {
  change_bodies(graph, [&](Graph& body) { run_on_bodies_too(pass, body); });
  pass.run(graph);
}

class Checker {
 public:
  Checker(const Model& source, const Tensors& inputs, const CheckOptions& options)
      : source_(source),
        options_(options),
        inputs_(inputs),
        expected_(core_.compile_model(source, reference)(inputs)) {}

  CheckReport report(const Model& converted) const {
    CheckReport report;
    report.outputs = compare_outputs(converted, options_.device);
    report.agrees = agree(report.outputs);
    if (report.agrees) return report;

    report.blames_device = agree(compare_outputs(converted, reference));
    if (report.blames_device) {
      locate(converted, options_.device, report);
      return report;
    }
    Model stage = source_;
    for (const Pass& pass : options_.passes) {
      run_on_bodies_too(pass, stage.graph());
      if (agree(compare_outputs(stage, reference))) continue;
      report.pass = pass.name;
      break;
    }
    locate(report.pass.empty() ? converted : stage, reference, report);
    return report;
  }

 private:
  static constexpr const char* reference = "REFERENCE";

  bool is_close(const Difference& difference) const {
    return difference.relative <= options_.tolerance;
  }

  bool agree(const std::vector<Difference>& differences) const {
    return std::ranges::all_of(differences, [&](const auto& one) { return is_close(one); });
  }

  Tensors run(Model model, const std::string& device) const {
    const Ports own = source_.inputs();
    Tensors inputs;
    for (const Port& port : model.inputs()) {
      inputs.push_back(inputs_[find_port(own, port.name, "input")]);
    }
    const Config config = device == options_.device ? options_.config : Config{};
    return core_.compile_model(std::move(model), device, config)(inputs);
  }

  std::vector<Difference> compare_outputs(const Model& model, const std::string& device) const {
    const Ports own = source_.outputs();
    const Ports ports = model.outputs();
    const Tensors found = run(model, device);
    std::vector<Difference> differences;
    for (size_t i = 0; i < ports.size(); ++i) {
      const Tensor& expected = expected_[find_port(own, ports[i].name, "output")];
      differences.push_back(compare(ports[i].name, expected, found[i]));
    }
    return differences;
  }

  /// Runs a model with those of its inner tensors as further outputs that have one of the names.
  TensorsByName trace(Model model, const std::string& device,
                      const std::unordered_set<std::string>& names) const {
    for (const auto& [name, value] : named_tensors(model.graph())) {
      if (names.contains(name)) model.graph().add_result(name, value);
    }
    const Ports ports = model.outputs();
    const Tensors tensors = run(std::move(model), device);
    TensorsByName traced;
    for (size_t i = 0; i < ports.size(); ++i) {
      traced.emplace(ports[i].name, tensors[i]);
    }
    return traced;
  }

  void locate(const Model& model, const std::string& device, CheckReport& report) const {
    std::unordered_set<std::string> names;
    for (const auto& [name, value] : named_tensors(model.graph())) {
      names.insert(name);
    }
    const TensorsByName expected = trace(source_, reference, names);
    const TensorsByName found = trace(model, device, names);
    for (const auto& [name, value] : named_tensors(source_.graph())) {
      if (!expected.contains(name) || !found.contains(name)) continue;
      const Difference difference = compare(name, expected.at(name), found.at(name));
      if (is_close(difference)) continue;
      report.first = difference;
      report.node = to_string(*value->producer());
      return;
    }
  }

  const Model& source_;
  const CheckOptions& options_;
  Core core_;
  Tensors inputs_;
  Tensors expected_;
};

}  // namespace

Pass compression_pass() {
  return {"compress_to_f16", [](Graph& graph) {
            compress_to_f16(graph);
            return true;
          }};
}

CheckReport check(const Model& source, const Tensors& inputs, const CheckOptions& options) {
  Model converted = source;
  for (const Pass& pass : options.passes) {
    run_on_bodies_too(pass, converted.graph());
  }
  return check(source, converted, inputs, options);
}

CheckReport check(const Model& source, const Model& converted, const Tensors& inputs,
                  const CheckOptions& options) {
  return Checker(source, inputs, options).report(converted);
}

}  // namespace decant
