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
  void check(std::span<const Tensor> given) const {
    require(given.size() == inputs.size(), "{} tensors were given, but the model's inputs are {}",
            given.size(), inputs);
    for (size_t i = 0; i < given.size(); ++i) {
      with_context([&] { check_type(inputs[i].type, given[i]); }, "input '{}'", inputs[i].name);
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
  Config config;
  std::unique_ptr<Executable> executable;

  std::mutex mutex;
  std::vector<std::unique_ptr<Request>> idle_requests;
};

CompiledModel::CompiledModel(const Plugin& plugin, Model model, Config config)
    : shared_(std::make_shared<Shared>()) {
  shared_->inputs = model.inputs();
  shared_->outputs = model.outputs();
  shared_->tied_axes = find_tied_axes(shared_->inputs);
  shared_->config = std::move(config);
  shared_->executable = plugin.compile(std::move(model.graph()), shared_->config);
}

const Ports& CompiledModel::inputs() const { return shared_->inputs; }
const Ports& CompiledModel::outputs() const { return shared_->outputs; }
const Config& CompiledModel::config() const { return shared_->config; }

InferRequest CompiledModel::create_infer_request() const { return InferRequest(*this); }

Tensors CompiledModel::operator()(std::span<const Tensor> inputs) const {
  shared_->check(inputs);
  std::unique_ptr<Request> request = shared_->take_request();
  Tensors outputs = request->run(inputs, nullptr);
  const std::scoped_lock lock(shared_->mutex);
  shared_->idle_requests.push_back(std::move(request));
  return outputs;
}

Tensors CompiledModel::arrange(const std::map<std::string, Tensor>& inputs) const {
  Tensors arranged(shared_->inputs.size());
  for (const auto& [name, tensor] : inputs) {
    arranged[find_port(shared_->inputs, name, "input")] = tensor;
  }
  for (const Port& port : shared_->inputs) {
    require(inputs.contains(port.name), "no data was given for the input {}", port);
  }
  return arranged;
}

InferRequest::InferRequest(CompiledModel model)
    : model_(std::move(model)), request_(model_.shared_->executable->create_request()) {}

Tensors InferRequest::infer(std::span<const Tensor> inputs, std::vector<StepProfile>* profile) {
  model_.shared_->check(inputs);
  return request_->run(inputs, profile);
}

}  // namespace decant
