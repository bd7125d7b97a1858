#include "decant/ir/ops/control_flow.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/ops/movement.h"

namespace decant::ops {
namespace {

const ValueType& result_type(const Graph& body, size_t index) {
  return body.results()[index]->input(0)->type();
}

/// A parameter's symbols take new values in each iteration, so only the bounds can be compared.
bool bounds_overlap(const Dim& a, const Dim& b) {
  return a.bounds().min <= b.bounds().max && b.bounds().min <= a.bounds().max;
}

void check_argument(const Graph& body, size_t index, const ValueType& given) {
  const ValueType& declared = body.parameters()[index]->output()->type();
  const bool comparable = declared.shape.has_rank() && given.shape.has_rank();
  require(declared.element == given.element &&
              (!comparable ||
               std::ranges::equal(declared.shape.dims(), given.shape.dims(), bounds_overlap)),
          "a body takes {} as its parameter {}, but is given {}", declared, index, given);
}

void check_condition(const ValueType& condition) {
  require(condition.element == ElementType::boolean, "a condition must be boolean, found {}",
          condition);
}

ValueTypes infer_if(const Inference& in) {
  const Graph& then_body = *in.attrs[attr::then_body];
  const Graph& else_body = *in.attrs[attr::else_body];
  check_condition(in[0]);
  require(in.count() == 1 + then_body.parameters().size() + else_body.parameters().size(),
          "the inputs do not match the bodies' parameters");
  require(then_body.results().size() == else_body.results().size(),
          "the bodies give {} and {} results", then_body.results().size(),
          else_body.results().size());
  ValueTypes outputs;
  for (size_t i = 0; i < then_body.results().size(); ++i) {
    outputs.push_back(generalize(result_type(then_body, i), result_type(else_body, i)));
  }
  return outputs;
}

Tensors interpret_body(const Graph& body, std::span<const Tensor> arguments) {
  return interpret(body, arguments);
}

void evaluate_if(const Evaluation& run, const BodyRunner& run_body) {
  const bool is_then = to_integer(run.inputs[0]) != 0;
  const Graph& body = *run.attrs[is_then ? attr::then_body : attr::else_body];
  const auto arguments = branch_arguments(run.inputs, body.parameters().size(), is_then);
  std::ranges::move(run_body(body, arguments), run.outputs.begin());
}

/// The body's symbols mean nothing outside it, so only fixed sizes carry over.
Shape scan_shape(const Shape& element, const Dim& iterations, bool stacks) {
  if (!element.has_rank()) return element;
  require(stacks || element.rank() > 0, "scalars have no axis to be joined along");
  Dims dims(stacks ? 1 : 0, 1);
  for (const Dim& dim : element.dims()) {
    dims.push_back(dim.is_static() ? dim : Dim::unknown());
  }
  dims[0] = dims[0] * iterations;
  return dims;
}

/// Known if nothing but the trip count ends the loop.
Dim iteration_count(const Inference& in, const Graph& body) {
  const auto is_true = [](const ValueType& condition) { return condition.values == Dims{1}; };
  const std::optional<Dims> trips = in.dims(0);
  if (!trips || trips->size() != 1 || trips->front().bounds().min < 0) return Dim::unknown();
  return is_true(in[1]) && is_true(result_type(body, 0)) ? trips->front() : Dim::unknown();
}

ValueTypes infer_loop(const Inference& in) {
  const Graph& body = *in.attrs[attr::body];
  const auto carried = static_cast<size_t>(in.attrs[attr::carried]);
  require(body.parameters().size() == in.count() - 1 && carried <= in.count() - 2 &&
              carried < body.results().size(),
          "the inputs do not match the body's parameters and results");
  check_condition(in[1]);
  check_condition(result_type(body, 0));
  check_argument(body, 0, {ElementType::i64, {}});
  for (size_t input = 2; input < in.count(); ++input) {
    check_argument(body, input - 1, in[input]);
  }

  ValueTypes outputs;
  const Dim iterations = iteration_count(in, body);
  for (size_t i = 1; i < body.results().size(); ++i) {
    const ValueType& result = result_type(body, i);
    if (i <= carried) {
      check_argument(body, i, result);
      outputs.push_back(generalize(in[i + 1], result));
    } else {
      outputs.push_back(
          result.with_shape(scan_shape(result.shape, iterations, in.attrs[attr::stacks])));
    }
  }
  return outputs;
}

/// Without an iteration, a size that only the body could tell is 0.
Tensor empty_scan(const ValueType& element, bool stacks) {
  const Shape shape = scan_shape(element.shape, 0, stacks);
  Ints dims;
  for (const Dim& dim : shape.has_rank() ? shape.dims() : Dims{0}) {
    dims.push_back(dim.is_static() ? dim.value() : 0);
  }
  return {element.element, dims};
}

void evaluate_loop(const Evaluation& run, const BodyRunner& run_body) {
  const Graph& body = *run.attrs[attr::body];
  const int64_t carried = run.attrs[attr::carried];
  const bool stacks = run.attrs[attr::stacks];
  const int64_t trips = to_integer(run.inputs[0]);
  Tensors arguments(run.inputs.begin() + 1, run.inputs.end());
  std::vector<Tensors> scans(run.outputs.size() - carried);
  bool going = to_integer(run.inputs[1]) != 0;
  for (int64_t iteration = 0; going && (trips == -1 || iteration < trips); ++iteration) {
    arguments[0] = Tensor::of({}, Ints{iteration});
    for (int64_t i = 1; i <= carried; ++i) {
      check_argument(body, i, {arguments[i].type(), arguments[i].dims()});
    }
    const Tensors results = run_body(body, arguments);
    going = to_integer(results[0]) != 0;
    std::copy_n(results.begin() + 1, carried, arguments.begin() + 1);
    for (size_t i = 0; i < scans.size(); ++i) {
      const Tensor& element = results[1 + carried + i];
      Ints dims = element.dims();
      if (stacks) dims.insert(dims.begin(), 1);
      scans[i].push_back(element.reshaped(dims));
    }
  }
  std::copy_n(arguments.begin() + 1, carried, run.outputs.begin());
  for (size_t i = 0; i < scans.size(); ++i) {
    run.outputs[carried + i] = scans[i].empty()
                                   ? empty_scan(result_type(body, 1 + carried + i), stacks)
                                   : compute(Concat, scans[i], {{attr::axis, 0}});
  }
}

}  // namespace

const OpDef& If = define({
    .name = "If",
    .opset = 8,
    .inputs = {1, Arity::any},
    .backend_attrs = {attr::then_body, attr::else_body},
    .infer = infer_if,
    .evaluate = [](const Evaluation& run) { evaluate_if(run, interpret_body); },
});

const OpDef& Loop = define({
    .name = "Loop",
    .opset = 5,
    .inputs = {2, Arity::any},
    .backend_attrs = {attr::body, attr::carried, AttrSpec(attr::stacks, true)},
    .infer = infer_loop,
    .evaluate = [](const Evaluation& run) { evaluate_loop(run, interpret_body); },
});

}  // namespace decant::ops

namespace decant {

Tensors run_control_flow(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
                         const BodyRunner& run_body) {
  const bool is_if = &op == &ops::If;
  Tensors outputs(is_if ? attrs[attr::then_body]->results().size()
                        : attrs[attr::body]->results().size() - 1);
  (is_if ? ops::evaluate_if : ops::evaluate_loop)({attrs, inputs, outputs}, run_body);
  return outputs;
}

}  // namespace decant
