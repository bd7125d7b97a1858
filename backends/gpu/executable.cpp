#include "decant/backends/gpu/executable.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <list>

#include "decant/backends/gpu/planner.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/io.h"

namespace decant::gpu {
namespace {

using Profile = std::vector<StepProfile>;

/// Each plan has buffers of its own.
constexpr size_t max_plans = 4;

Weights::Stored upload(const Constant& weights, ElementType type) {
  constexpr int64_t block = 1 << 20;
  Device& device = Device::get();
  const size_t width = element_size(stored_type(type));
  const Buffer buffer = device.allocate(weights.size() * width);
  for (int64_t first = 0; first < weights.size(); first += block) {
    const Tensor part = weights.load(first, std::min(block, weights.size() - first));
    device.write(buffer, first * width, as_stored(convert(part, type)).bytes());
  }
  // Until a submission, the queue keeps its own copy of what it was given.
  if (weights.size() >= block / 16) device.run({}, {});
  return {type, buffer};
}

/// Whether only products read the constant, and f16 holds it in pairs and without overflow.
bool suits_f16(const Value* value) {
  constexpr float largest_f16 = 65504;
  const auto is_product = [](const Use& use) {
    const Kernel* kernel = find_kernel(*use.node);
    return kernel && kernel->reads_f16;
  };
  const Constant& weights = *value->constant();
  if (weights.size() % 2 != 0 || !std::ranges::all_of(value->uses(), is_product)) return false;
  const Tensor numbers = weights.load();
  return std::ranges::all_of(numbers.elements<float>(),
                             [](float x) { return std::abs(x) <= largest_f16; });
}

void load_weights(const Segment& segment, bool may_use_f16, Weights& weights) {
  for (const Node* node : segment.nodes) {
    const bool is_on_host = segment.shape_arithmetic->contains(node->output());
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const Value* input = node->input(i);
      if (!input->producer()->is(ops::Const)) continue;
      const Constant& constant = *input->constant();
      const bool is_data = !is_on_host && i < find_kernel(*node)->first_argument;
      if (is_data && !weights.on_device.contains(input)) {
        const bool narrows = may_use_f16 && constant.type() == ElementType::f32 && suits_f16(input);
        weights.on_device[input] = upload(constant, narrows ? ElementType::f16 : constant.type());
      }
      if (!is_data || constant.size() == 1) weights.on_host.try_emplace(input, constant.load());
    }
  }
}

/// One request's share of a segment on the GPU.
class SegmentRequest final : public Request {
 public:
  SegmentRequest(const Segment& segment, const Weights& weights)
      : segment_(segment), weights_(weights) {}

  Tensors run(std::span<const Tensor> inputs, Profile* profile) override {
    const Plan& plan = plan_for(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (plan.inputs[i]) device_.write(plan.inputs[i], 0, as_stored(inputs[i]).bytes());
    }
    int32_t fault = 0;
    std::vector<Download> downloads;
    if (plan.fault) {
      downloads.push_back({plan.fault, std::as_writable_bytes(std::span(&fault, 1))});
      device_.write(plan.fault, 0, downloads[0].target);
    }
    Tensors outputs;
    for (const auto& [known, type, dims, buffer] : plan.outputs) {
      outputs.push_back(known ? known->clone() : Tensor(stored_type(type), dims));
      if (!known && outputs.back().size() > 0)
        downloads.push_back({buffer, outputs.back().bytes()});
    }
    if (profile) time_each_step(plan, *profile);
    device_.run(profile ? std::span<const Dispatch>() : plan.dispatches, downloads);
    if (fault != 0) fail("{}: an index is out of range", plan.checked[fault - 1]);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = convert(outputs[i], plan.outputs[i].type);
    }
    return outputs;
  }

 private:
  /// The inputs' shapes, and the contents of those that planning reads.
  std::string key_of(std::span<const Tensor> inputs) const {
    std::string key;
    for (size_t i = 0; i < inputs.size(); ++i) {
      key += to_string(inputs[i].dims());
      if (segment_.shape_arithmetic->contains(segment_.inputs[i]))
        key.append(inputs[i].data<char>(), inputs[i].byte_size());
    }
    return key;
  }

  const Plan& plan_for(std::span<const Tensor> inputs) {
    const std::string key = key_of(inputs);
    const auto found = std::ranges::find(plans_, key, &Entry::first);
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
    } else {
      if (plans_.size() >= max_plans) plans_.pop_back();
      plans_.emplace_front(key, Planner::plan(segment_, weights_, inputs));
    }
    return plans_.front().second;
  }

  void time_each_step(const Plan& plan, Profile& profile) {
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      device_.run(std::span(plan.dispatches).subspan(i, 1), {});
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      profile.push_back(
          {plan.steps[i].name, plan.steps[i].kernel, taken.count(), plan.steps[i].flops});
    }
  }

  using Entry = std::pair<std::string, Plan>;

  const Segment& segment_;
  const Weights& weights_;
  Device& device_ = Device::get();
  std::list<Entry> plans_;
};

struct Parts {
  Graph graph;
  std::vector<Segment> segments;
  Weights weights;
  /// Null for a segment on the GPU.
  std::vector<std::unique_ptr<Executable>> on_cpu;
};

class WholeRequest final : public Request {
 public:
  explicit WholeRequest(const Parts& parts) : parts_(parts) {
    for (size_t i = 0; i < parts.segments.size(); ++i) {
      requests_.push_back(parts.on_cpu[i]
                              ? parts.on_cpu[i]->create_request()
                              : std::make_unique<SegmentRequest>(parts.segments[i], parts.weights));
    }
  }

  Tensors run(std::span<const Tensor> inputs, Profile* profile) override {
    std::unordered_map<const Value*, Tensor> values;
    for (size_t i = 0; i < inputs.size(); ++i) {
      values[parts_.graph.parameters()[i]->output()] = inputs[i];
    }
    for (size_t i = 0; i < requests_.size(); ++i) {
      const Segment& segment = parts_.segments[i];
      Tensors given;
      for (const Value* input : segment.inputs) {
        given.push_back(values.at(input));
      }
      const Tensors results = requests_[i]->run(given, profile);
      for (size_t k = 0; k < results.size(); ++k) {
        values[segment.outputs[k]] = results[k];
      }
    }
    Tensors outputs;
    for (const Node* result : parts_.graph.results()) {
      const Value* value = result->input(0);
      const bool is_fresh = !value->producer()->inputs().empty() && value->uses().size() == 1;
      const Tensor& found =
          values.contains(value) ? values.at(value) : parts_.weights.on_host.at(value);
      outputs.push_back(is_fresh ? found : found.clone());
    }
    return outputs;
  }

 private:
  const Parts& parts_;
  std::vector<std::unique_ptr<Request>> requests_;
};

class WholeExecutable final : public Executable {
 public:
  WholeExecutable(Graph graph, const Plugin& cpu, bool may_use_f16) : parts_{std::move(graph)} {
    parts_.segments = partition(parts_.graph, Device::get().largest_tensor());
    for (const Segment& segment : parts_.segments) {
      parts_.on_cpu.push_back(
          segment.is_on_gpu ? nullptr : cpu.compile(segment.as_graph(), cpu.default_config()));
      if (segment.is_on_gpu) load_weights(segment, may_use_f16, parts_.weights);
    }
    for (const Node* result : parts_.graph.results()) {
      const Value* value = result->input(0);
      if (value->producer()->is(ops::Const))
        parts_.weights.on_host[value] = value->constant()->load();
    }
  }

  std::unique_ptr<Request> create_request() const override {
    return std::make_unique<WholeRequest>(parts_);
  }

 private:
  Parts parts_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Graph graph, const Plugin& cpu, bool may_use_f16) {
  return std::make_unique<WholeExecutable>(std::move(graph), cpu, may_use_f16);
}

}  // namespace decant::gpu
