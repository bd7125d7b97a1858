#include "decant/backends/cpu/plan/executable.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "decant/backends/cpu/plan/plan.h"
#include "decant/backends/cpu/system/memory.h"
#include "decant/ir/ops/control_flow.h"

namespace decant::cpu {
namespace {

// For each operation at which a plan starts.
constexpr size_t kMostPlans = 16;

// Writes all that a plan depends on into `key`.
void describe(const LiveValues& values, std::string& key) {
  const auto append = [&](std::span<const std::byte> bytes) {
    key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  key.clear();
  for (const LiveValue& value : values) {
    key += {static_cast<char>(value.tensor.type()), static_cast<char>(value.tensor.rank()),
            static_cast<char>(value.is_known)};
    append(std::as_bytes(std::span(value.tensor.dims())));
    if (value.is_known) append(value.tensor.bytes());
  }
}

// The recent plans of a program and of its bodies. Any thread may ask for one.
class PlanCache {
 public:
  std::shared_ptr<const Plan> find(const Program& program, const Machine& machine, size_t begin,
                                   const LiveValues& inputs, const std::string& key) {
    const std::lock_guard lock(mutex_);
    std::vector<CachedPlan>& recent = plans_[{&program, begin}];
    auto found = std::ranges::find(recent, key, &CachedPlan::key);
    if (found == recent.end()) {
      auto plan = std::make_shared<const Plan>(make_plan(program, machine, begin, inputs));
      if (recent.size() == kMostPlans) recent.pop_back();
      found = recent.insert(recent.end(), {key, std::move(plan)});
    }
    std::rotate(recent.begin(), found, found + 1);
    return recent.front().plan;
  }

 private:
  struct CachedPlan {
    std::string key;
    std::shared_ptr<const Plan> plan;
  };

  std::mutex mutex_;
  std::map<std::pair<const Program*, size_t>, std::vector<CachedPlan>>
      plans_;  // the most recently used first
};

// Runs `action`, names the node in any error, and notes the time if there is a profile.
template <typename Action>
void perform(const Step& step, std::vector<StepProfile>* profile, const Action& action) {
  using Clock = std::chrono::steady_clock;
  const std::string_view name = step.operation ? step.operation->name : std::string_view("outputs");
  const Clock::time_point start = profile ? Clock::now() : Clock::time_point();
  with_context(action, "node '{}'", name);
  if (!profile) return;
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  const Work& work = step.work;
  profile->push_back({std::string(name),
                      concat("{}{}{}", work.kernel, work.variant.empty() ? "" : " ", work.variant),
                      elapsed.count(), work.flops, work.bytes});
}

// A program relies on the declared types of its parameters.
void check_arguments(const Graph& body, std::span<const Tensor> arguments) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    const ValueType& declared = body.parameters()[index]->output()->type();
    const Tensor& given = arguments[index];
    require(declared.element == given.type() && declared.shape.accepts(given.dims()),
            "a body takes {} as its parameter {}, but is given {}{}", declared, index, given.type(),
            given.dims());
  }
}

class CpuRequest : public Request {
 public:
  CpuRequest(const Program& program, const Machine& machine, PlanCache& plans)
      : program_(program), machine_(machine), plans_(plans) {}

  Tensors run(std::span<const Tensor> inputs, std::vector<StepProfile>* profile) override {
    LiveValues live;
    live.reserve(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      live.push_back({program_.parameters[index], inputs[index]});
    }
    for (size_t begin = 0;;) {
      describe(live, key_);
      const std::shared_ptr<const Plan> plan = plans_.find(program_, machine_, begin, live, key_);
      live = run_plan(*plan, live, profile);
      if (plan->end == program_.operations.size()) return results(*plan, live);
      run_unplanned(plan->end, live, profile);
      begin = plan->end + 1;
    }
  }

 private:
  LiveValues run_plan(const Plan& plan, const LiveValues& inputs,
                      std::vector<StepProfile>* profile) {
    LiveValues outputs;
    outputs.reserve(plan.outputs.size());
    for (const Plan::Output& output : plan.outputs) {
      outputs.push_back({output.id, output_tensor(plan, output, inputs), output.is_known});
    }
    if (std::cmp_less(arena_.size(), plan.arena_bytes)) {
      // Growing by half keeps a sequence of ever longer inputs from mapping memory at each call.
      const size_t bytes = std::max<size_t>(plan.arena_bytes, arena_.size() * 3 / 2);
      arena_ = Pages();
      arena_ = Pages(bytes);
    }
    const auto locate = [&](const Buffer& buffer) {
      switch (buffer.kind) {
        case Buffer::Kind::input:
          return inputs[buffer.place].tensor.data();
        case Buffer::Kind::output:
          return outputs[buffer.place].tensor.data();
        case Buffer::Kind::constant:
          return buffer.contents->tensor.data();
        default:
          return arena_.data() + buffer.place;
      }
    };
    for (const Step& step : plan.steps) {
      pointers_.clear();
      for (const auto [buffer, offset] : step.operands) {
        pointers_.push_back(
            {buffer == View::kNoBuffer ? nullptr : locate(plan.buffers[buffer]) + offset});
      }
      perform(step, profile, [&] { step.run(machine_, pointers_); });
    }
    return outputs;
  }

  static Tensor output_tensor(const Plan& plan, const Plan::Output& output,
                              const LiveValues& inputs) {
    const Buffer& buffer = plan.buffers[output.buffer];
    if (buffer.kind == Buffer::Kind::output) return {output.type, output.dims};
    const bool is_input = buffer.kind == Buffer::Kind::input;
    return (is_input ? inputs[buffer.place].tensor : buffer.contents->tensor).reshaped(output.dims);
  }

  // Runs an operation whose output shapes depend on data, or whose elements are objects.
  void run_unplanned(size_t index, LiveValues& live, std::vector<StepProfile>* profile) {
    const Operation& operation = program_.operations[index];
    Tensors inputs;
    for (const ValueId id : operation.inputs) {
      const Known* constant = program_.values[id].constant.get();
      inputs.push_back(constant ? constant->tensor
                                : std::ranges::find(live, id, &LiveValue::id)->tensor);
    }
    Tensors outputs;
    if (operation.bodies.empty()) {
      perform({&operation, {.kernel = "reference", .variant = operation.op->name}}, profile,
              [&] { outputs = evaluate(*operation.op, inputs, operation.attrs); });
    } else {
      // The bodies' own steps appear in the profile.
      perform({&operation}, nullptr, [&] { outputs = run_bodies(operation, inputs, profile); });
    }
    for (size_t output = 0; output < outputs.size(); ++output) {
      live.push_back({operation.outputs[output], std::move(outputs[output])});
    }
    std::erase_if(
        live, [&](const LiveValue& value) { return program_.values[value.id].last_use <= index; });
    // The same values must stand at the same places, whichever plans came before.
    std::ranges::sort(live, {}, &LiveValue::id);
  }

  Tensors run_bodies(const Operation& operation, const Tensors& inputs,
                     std::vector<StepProfile>* profile) {
    const auto run_body = [&](const Graph& body, std::span<const Tensor> arguments) {
      const Program& program = *operation.bodies.at(&body);
      std::unique_ptr<CpuRequest>& request = body_requests_[&program];
      if (!request) request = std::make_unique<CpuRequest>(program, machine_, plans_);
      check_arguments(body, arguments);
      return request->run(arguments, profile);
    };
    return run_control_flow(*operation.op, operation.attrs, inputs, run_body);
  }

  static Tensors results(const Plan& plan, LiveValues& outputs) {
    Tensors tensors;
    tensors.reserve(outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      const bool is_own = plan.buffers[plan.outputs[index].buffer].kind == Buffer::Kind::output;
      tensors.push_back(is_own ? std::move(outputs[index].tensor) : outputs[index].tensor.clone());
    }
    return tensors;
  }

  const Program& program_;
  const Machine& machine_;
  PlanCache& plans_;
  std::map<const Program*, std::unique_ptr<CpuRequest>> body_requests_;
  Pages arena_;
  // Kept between runs for their capacity.
  std::string key_;
  std::vector<Pointer> pointers_;
};

class CpuExecutable : public Executable {
 public:
  CpuExecutable(Program program, const Kernels& kernels, std::shared_ptr<ThreadPool> pool,
                int optimal_requests)
      : program_(std::move(program)),
        pool_(std::move(pool)),
        machine_{kernels, *pool_},
        optimal_requests_(optimal_requests) {}

  std::unique_ptr<Request> create_request() const override {
    return std::make_unique<CpuRequest>(program_, machine_, plans_);
  }

  int optimal_requests() const override { return optimal_requests_; }

 private:
  Program program_;
  std::shared_ptr<ThreadPool> pool_;
  Machine machine_;
  int optimal_requests_;
  mutable PlanCache plans_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Program program, const Kernels& kernels,
                                            std::shared_ptr<ThreadPool> pool,
                                            int optimal_requests) {
  return std::make_unique<CpuExecutable>(std::move(program), kernels, std::move(pool),
                                         optimal_requests);
}

}  // namespace decant::cpu
