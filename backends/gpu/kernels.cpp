#include "decant/backends/gpu/kernels.h"

#include <algorithm>

#include "decant/backends/gpu/formulas.h"
#include "decant/backends/gpu/planner.h"

namespace decant::gpu {
namespace {

Views elementwise(const Call& call) {
  Shader shader;
  Strings operands;
  std::string body;
  for (const Value* input : call.node.inputs()) {
    operands.push_back(concat("x{}", operands.size()));
    body +=
        concat("let {} = {};\n", operands.back(), call.planner.element(shader, input, call.dims()));
  }
  shader.set_elements(element_count(call.dims()),
                      body + concat("store(i, {});", formula(call.node, operands)));
  return call.finish(shader);
}

const Kernel* kernel_of(const Node& node) {
  static const Kernel by_formula{nullptr, no_arguments, elementwise};
  static const Kernels rows = [] {
    Kernels all;
    for (const auto family : {movement_kernels, product_kernels, reduction_kernels}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  if (has_formula(node)) return &by_formula;
  const auto found = std::ranges::find(rows, &node.op(), &Kernel::op);
  return found == rows.end() ? nullptr : &*found;
}

}  // namespace

View Call::input(size_t index) const { return planner.view_of(node.input(index)); }

Views Call::finish(Shader& shader, double flops) const {
  planner.launch_with_tail(shader, node, dims(), flops);
  return {};
}

bool is_f32(const Node& node) { return node.output()->element() == ElementType::f32; }

const Kernel* find_kernel(const Node& node) {
  const Kernel* kernel = kernel_of(node);
  if (!kernel) return nullptr;
  const auto fits = [](const Value* value) {
    return is_held(value->element()) && value->shape().has_rank();
  };
  const auto data =
      std::span(node.inputs()).first(std::min(kernel->first_argument, node.inputs().size()));
  const bool takes_it = std::ranges::all_of(data, fits) && fits(node.output()) &&
                        (!kernel->accepts || kernel->accepts(node));
  return takes_it ? kernel : nullptr;
}

}  // namespace decant::gpu
