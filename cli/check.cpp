#include <algorithm>

#include "decant/cli/commands.h"
#include "decant/cli/inputs.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::cli {
namespace {

/// What rounding the weights to f16 costs most models.
constexpr double f16_tolerance = 1e-2;

bool has_f16_weights(const Model& model) {
  return std::ranges::any_of(model.graph().nodes(), [](const Node& node) {
    return node.is(ops::Convert) && node.input(0)->constant() &&
           node.input(0)->element() == ElementType::f16;
  });
}

std::string describe(const Difference& difference) {
  if (!difference.remark.empty()) return concat("'{}': {}", difference.tensor, difference.remark);
  return concat("'{}': off by {:.3g}, which is {:.3g} of its largest value", difference.tensor,
                difference.absolute, difference.relative);
}

void print_report(const CheckReport& report, const CheckOptions& options) {
  for (const Difference& output : report.outputs) {
    fmt::print("output {}\n", describe(output));
  }
  fmt::print("They {} within {:g}.\n", report.agrees ? "agree" : "do not agree", options.tolerance);
  if (report.agrees) return;
  if (report.first) {
    fmt::print("The first tensor to diverge is {}\nIt is made by {}.\n", describe(*report.first),
               report.node);
  }
  if (!report.pass.empty()) {
    fmt::print("The cause is the pass '{}'.\n", report.pass);
  } else if (report.blames_device) {
    fmt::print("The cause is the device {}: on REFERENCE they agree.\n", options.device);
  } else {
    fmt::print("The cause lies in the second model: converting the first one gives no mismatch.\n");
  }
}

}  // namespace

void check(const CheckFlags& flags) {
  const Model source = read_model(flags.model);
  std::optional<Model> other;
  if (!flags.other.empty()) other = read_model(flags.other);
  const bool is_compressed =
      flags.compress_to_fp16 || (other && has_f16_weights(*other) && !has_f16_weights(source));

  CheckOptions options{flags.device, device_config(flags)};
  options.tolerance = flags.tolerance.value_or(is_compressed ? f16_tolerance : options.tolerance);
  if (is_compressed) options.passes.push_back(compression_pass());

  // The second model may take fewer shapes than its source.
  Ports ports = source.inputs();
  for (const Port& port : other ? other->inputs() : Ports{}) {
    ports[find_port(ports, port.name, "input")].type.shape = port.type.shape;
  }
  const auto compare = [&] {
    const Tensors inputs = read_or_make_inputs(ports, flags.inputs);
    for (size_t i = 0; i < ports.size(); ++i) {
      fmt::print("{}",
                 concat("input '{}' {}{}\n", ports[i].name, inputs[i].type(), inputs[i].dims()));
    }
    return other ? decant::check(source, *other, inputs, options)
                 : decant::check(source, inputs, options);
  };
  const CheckReport report = with_context(compare, "{}", flags.model);
  print_report(report, options);
  require(report.agrees, "{}: the check failed", flags.model);
}

}  // namespace decant::cli
