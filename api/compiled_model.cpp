#include <algorithm>

#include "decant/api/core.h"

namespace decant {
namespace {

void check_type(const ValueType& expected, const Tensor& given) {
  require(given.type() == expected.element, "expected {}, found {}{}; convert the elements to {}",
          expected, given.type(), given.dims(), expected.element);
  require(expected.shape.accepts(given.dims()), "expected the shape {}, found {}", expected.shape,
          given.dims());
  if (!expected.item) return;
  for (const Tensor& item : given.elements<Tensor>()) {
    check_type(*expected.item, item);
  }
}

void check_port(const Port& port, const Tensor& given, std::string_view kind) {
  with_context([&] { check_type(port.type, given); }, "{} '{}'", kind, port.name);
}

/// Two axes of a model's inputs that are one symbol. Optimization relies on their being equal.
struct TiedAxes {
  struct Place {
    size_t input;
    int64_t axis;
  };

  Place first;
  Place second;
};

std::vector<TiedAxes> find_tied_axes(const Ports& inputs) {
  std::vector<TiedAxes> ties;
  std::vector<TiedAxes::Place> symbols;
  const auto dim_at = [&](TiedAxes::Place place) {
    return inputs[place.input].type.shape[place.axis];
  };
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Shape& shape = inputs[input].type.shape;
    for (int64_t axis = 0; shape.has_rank() && axis < shape.rank(); ++axis) {
      if (shape[axis].is_static()) continue;
      const auto earlier = std::ranges::find(symbols, shape[axis], dim_at);
      if (earlier == symbols.end()) {
        symbols.push_back({input, axis});
      } else {
        ties.push_back({*earlier, {input, axis}});
      }
    }
  }
  return ties;
}

}  // namespace

struct CompiledModel::Shared {
  Shared(const Plugin& plugin, Model model, Config properties)
      : inputs(model.inputs()),
        outputs(model.outputs()),
        tied_axes(find_tied_axes(inputs)),
        variables(model.graph()),
        config(std::move(properties)),
        executable(plugin.compile(std::move(model.graph()), config)) {
    config["OPTIMAL_NUMBER_OF_INFER_REQUESTS"] = std::to_string(executable->optimal_requests());
  }

  Tensors run(Request& request, std::span<const Tensor> given, State& state,
              std::vector<StepProfile>* profile) const {
    check(given);
    if (variables.ports().empty()) return request.run(given, profile);
    for (const Port& variable : variables.ports()) {
      if (state.contains(variable.name)) check_port(variable, state[variable.name], "variable");
    }
    Tensors results = request.run(variables.with_state(given, state), profile);
    variables.take_state(results, state);
    return results;
  }

  void check(std::span<const Tensor> given) const {
    require(given.size() == inputs.size(), "{} tensors were given, but the model's inputs are {}",
            given.size(), inputs);
    for (size_t i = 0; i < given.size(); ++i) {
      check_port(inputs[i], given[i], "input");
    }
    for (const auto& [a, b] : tied_axes) {
      require(given[a.input].dim(a.axis) == given[b.input].dim(b.axis),
              "axis {} of input {} and axis {} of input {} must have one size", a.axis,
              inputs[a.input], b.axis, inputs[b.input]);
    }
  }

  std::unique_ptr<Request> take_request() {
    const std::scoped_lock lock(mutex);
    if (idle_requests.empty()) return executable->create_request();
    std::unique_ptr<Request> request = std::move(idle_requests.back());
    idle_requests.pop_back();
    return request;
  }

  Ports inputs;
  Ports outputs;
  std::vector<TiedAxes> tied_axes;
  Variables variables;
  Config config;
  std::unique_ptr<Executable> executable;

  std::mutex mutex;
  std::vector<std::unique_ptr<Request>> idle_requests;

  std::mutex state_mutex;
  State state_of_calls;
};

CompiledModel::CompiledModel(const Plugin& plugin, Model model, Config config)
    : shared_(std::make_shared<Shared>(plugin, std::move(model), std::move(config))) {}

const Ports& CompiledModel::inputs() const { return shared_->inputs; }
const Ports& CompiledModel::outputs() const { return shared_->outputs; }
const Ports& CompiledModel::variables() const { return shared_->variables.ports(); }
const Config& CompiledModel::config() const { return shared_->config; }

InferRequest CompiledModel::create_infer_request() const { return InferRequest(*this); }

Tensors CompiledModel::operator()(std::span<const Tensor> inputs) const {
  std::unique_lock turn(shared_->state_mutex, std::defer_lock);
  if (!variables().empty()) turn.lock();
  std::unique_ptr<Request> request = shared_->take_request();
  Tensors outputs = shared_->run(*request, inputs, shared_->state_of_calls, nullptr);
  const std::scoped_lock lock(shared_->mutex);
  shared_->idle_requests.push_back(std::move(request));
  return outputs;
}

Tensors CompiledModel::arrange(const std::map<std::string, Tensor>& inputs) const {
  Tensors arranged(shared_->inputs.size());
  std::vector<bool> is_given(arranged.size());
  for (const auto& [name, tensor] : inputs) {
    const size_t position = find_port(shared_->inputs, name, "input");
    require(!is_given[position], "the input {} is given twice", shared_->inputs[position]);
    arranged[position] = tensor;
    is_given[position] = true;
  }
  for (size_t i = 0; i < arranged.size(); ++i) {
    require(is_given[i], "no data was given for the input {}", shared_->inputs[i]);
  }
  return arranged;
}

InferRequest::InferRequest(CompiledModel model)
    : model_(std::move(model)), request_(model_.shared_->executable->create_request()) {}

Tensors InferRequest::infer(std::span<const Tensor> inputs, std::vector<StepProfile>* profile) {
  return model_.shared_->run(*request_, inputs, state_, profile);
}

void InferRequest::set_variable(const std::string& id, const Tensor& value) {
  const Ports& variables = model_.variables();
  check_port(variables[find_port(variables, id, "variable")], value, "variable");
  state_[id] = value.clone();
}

}  // namespace decant
