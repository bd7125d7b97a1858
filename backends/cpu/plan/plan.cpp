// Walks a program with concrete shapes. Whatever follows from shapes alone is computed here, once.
#include "decant/backends/cpu/plan/plan.h"

#include <algorithm>

#include "decant/backends/cpu/plan/planner.h"

namespace decant::cpu {
namespace {

// Larger results are computed in each run instead of being kept with the plan.
constexpr int64_t kMostFoldedElements = 16 * 1024;

struct PlannedValue {
  View view;  // for known contents, made when a step first needs it
  std::shared_ptr<const Known> known;

  bool exists() const { return view || known; }
  ElementType type() const { return known ? known->tensor.type() : view.type; }
};

// A step that runs an op's reference implementation on dense tensors.
Views plan_reference(Planner& planner, const Operation& operation, Views operands,
                     const ValueTypes& output_types) {
  const size_t input_count = operands.size();
  for (View& input : operands) {
    input = planner.dense(input);
  }
  for (const ValueType& type : output_types) {
    operands.push_back(
        planner.allocate(type.shape.to_ints(), row_major(type.shape.rank()), type.element));
  }
  const auto run = [&operation, operands, input_count](const Machine&,
                                                       std::span<const Pointer> pointers) {
    Tensors inputs;
    for (size_t index = 0; index < input_count; ++index) {
      inputs.emplace_back(operands[index].type, operands[index].dims, pointers[index].address);
    }
    const Tensors outputs = evaluate(*operation.op, inputs, operation.attrs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Ints& planned = operands[input_count + index].dims;
      require(outputs[index].dims() == planned, "an output has the shape {}, but {} was inferred",
              outputs[index].dims(), planned);
      std::ranges::copy(outputs[index].bytes(), pointers[input_count + index].address);
    }
  };
  planner.emit_with({.kernel = "reference", .variant = operation.op->name}, operands, run);
  return {operands.begin() + input_count, operands.end()};
}

class Walker {
 public:
  Walker(const Program& program, const Machine& machine, const LiveValues& inputs)
      : program_(program), planner_(machine), values_(program.values.size()) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const LiveValue& input = inputs[index];
      if (input.is_known) {
        values_[input.id].known = std::make_shared<Known>(input.tensor);
      } else {
        values_[input.id].view = planner_.input(static_cast<int64_t>(index), input.tensor);
      }
    }
  }

  Plan walk(size_t begin) && {
    size_t end = begin;
    for (; end < program_.operations.size(); ++end) {
      const Operation& operation = program_.operations[end];
      planner_.start(&operation);
      if (!with_context([&] { return plan(operation); }, "node '{}'", operation.name)) break;
    }
    planner_.start(nullptr);
    if (end == program_.operations.size()) {
      for (const ValueId id : program_.results) {
        planner_.output(id, view(id), false);
      }
    } else {
      hand_over(end);
    }
    return std::move(planner_).finish(end);
  }

 private:
  PlannedValue& value(ValueId id) {
    PlannedValue& value = values_[id];
    if (!value.exists()) value.known = program_.values[id].constant;
    return value;
  }

  const View& view(ValueId id) {
    PlannedValue& planned = value(id);
    if (!planned.view) planned.view = planner_.constant(planned.known);
    return planned.view;
  }

  Views views(const ValueIds& ids) {
    Views result;
    result.reserve(ids.size());
    for (const ValueId id : ids) {
      result.push_back(view(id));
    }
    return result;
  }

  void define(const Operation& operation, Views outputs) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      values_[operation.outputs[index]].view = std::move(outputs[index]);
    }
  }

  // Makes outputs of all values that the operations from `end` on still need.
  void hand_over(size_t end) {
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      const ProgramValue& declared = program_.values[id];
      if (declared.constant || declared.last_use < end || !values_[id].exists()) continue;
      const Known* known = values_[id].known.get();
      planner_.output(id, view(id), known && known->tensor.size() <= max_tracked_elements);
    }
  }

  // Returns false if the operation cannot be part of a plan.
  bool plan(const Operation& operation) {
    if (operation.fused) {
      define(operation, operation.fused(planner_, views(operation.inputs)));
      return true;
    }
    if (!operation.bodies.empty()) return false;
    ValueTypes unknown_types;
    unknown_types.reserve(operation.inputs.size());
    std::vector<const ValueType*> input_types;
    for (const ValueId id : operation.inputs) {
      const PlannedValue& input = value(id);
      if (is_object(input.type())) return false;
      if (!input.known) unknown_types.push_back({input.view.type, input.view.dims});
      input_types.push_back(input.known ? &input.known->type : &unknown_types.back());
    }

    const ValueTypes types = infer(*operation.op, operation.attrs, input_types);
    std::vector<Ints> dims;
    int64_t elements = 0;
    for (const ValueType& type : types) {
      if (is_object(type.element) || !type.shape.is_static()) return false;
      dims.push_back(type.shape.to_ints());
      elements += element_count(dims.back());
    }

    if (std::ranges::all_of(types,
                            [](const ValueType& type) { return type.constant.has_value(); })) {
      for (size_t index = 0; index < types.size(); ++index) {
        remember(operation.outputs[index], types[index].constant->load());
      }
    } else if (elements == 0) {
      for (size_t index = 0; index < types.size(); ++index) {
        remember(operation.outputs[index], Tensor(types[index].element, dims[index]));
      }
    } else if (unknown_types.empty() && !operation.op->traits.impure &&
               is_worth_folding(operation, elements)) {
      fold(operation);
    } else {
      const Views inputs = views(operation.inputs);
      std::optional<Views> outputs;
      if (operation.rule) {
        outputs = operation.rule(planner_, {{operation.attrs, input_types}, inputs, dims});
      }
      define(operation,
             outputs ? std::move(*outputs) : plan_reference(planner_, operation, inputs, types));
    }
    return true;
  }

  // A kernel is faster than the reference even if it runs every time, so where there is one, only
  // what shape inference can use is folded.
  static bool is_worth_folding(const Operation& operation, int64_t elements) {
    return elements <= (operation.rule ? max_tracked_elements : kMostFoldedElements);
  }

  void fold(const Operation& operation) {
    Tensors inputs;
    for (const ValueId id : operation.inputs) {
      inputs.push_back(values_[id].known->tensor);
    }
    const Tensors outputs = evaluate(*operation.op, inputs, operation.attrs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      remember(operation.outputs[index], outputs[index]);
    }
  }

  void remember(ValueId id, const Tensor& contents) {
    values_[id].known = std::make_shared<Known>(contents);
  }

  const Program& program_;
  Planner planner_;
  std::vector<PlannedValue> values_;
};

}  // namespace

Plan make_plan(const Program& program, const Machine& machine, size_t begin,
               const LiveValues& inputs) {
  return Walker(program, machine, inputs).walk(begin);
}

}  // namespace decant::cpu
