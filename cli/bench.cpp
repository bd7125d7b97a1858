#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <random>

#include "decant/cli/commands.h"
#include "decant/cli/inputs.h"

namespace decant::cli {
namespace {

constexpr int profiled_runs = 9;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Measurements {
  double compile_ms = 0;
  double first_ms = 0;
  Reals run_ms;  ///< Sorted.
  std::vector<StepProfile> steps;

  double percentile(size_t percent) const { return run_ms[(run_ms.size() - 1) * percent / 100]; }
};

/// Floats are noise. Integers are ones, which suit token ids and masks alike.
Tensor made_up(const Port& port, const Shape& shape) {
  require(shape.has_rank(), "input {} has no known rank; give --input NAME[SHAPE]", port);
  Ints dims;
  for (const Dim& dim : shape.dims()) {
    dims.push_back(dim.is_static() ? dim.value() : std::max<int64_t>(dim.bounds().min, 1));
  }
  if (is_object(port.type.element)) return Tensor::zeros(port.type.element, dims);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs should be comparable.
  std::uniform_real_distribution<float> noise(-1, 1);
  const Tensor numbers(ElementType::f32, dims);
  std::ranges::generate(numbers.elements<float>(),
                        [&] { return is_float(port.type.element) ? noise(random) : 1; });
  return decant::convert(numbers, port.type.element);
}

Tensors make_inputs(const Ports& ports, const Strings& flags) {
  std::map<size_t, Shape> shapes;
  for (const InputOverride& given : parse_flags({{"input", join(flags, ",")}}).convert.inputs) {
    const size_t position =
        given.name.empty() ? shapes.size() : find_port(ports, given.name, "input");
    require(position < ports.size(), "too many shapes; the model's inputs are {}", ports);
    shapes[position] = given.shape.value_or(ports[position].type.shape);
  }
  Tensors inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    inputs.push_back(made_up(ports[i], shapes.contains(i) ? shapes[i] : ports[i].type.shape));
  }
  return inputs;
}

/// Each step's median over several runs.
std::vector<StepProfile> profile(InferRequest& request, const Tensors& inputs) {
  std::vector<std::vector<StepProfile>> runs(profiled_runs);
  for (std::vector<StepProfile>& steps : runs) {
    request.infer(inputs, &steps);
  }
  std::vector<StepProfile> medians = runs[0];
  for (size_t step = 0; step < medians.size(); ++step) {
    Reals seconds;
    for (const std::vector<StepProfile>& steps : runs) {
      if (step < steps.size()) seconds.push_back(steps[step].seconds);
    }
    std::ranges::sort(seconds);
    medians[step].seconds = seconds[seconds.size() / 2];
  }
  return medians;
}

void time_runs(const BenchFlags& flags, const CompiledModel& model, const Tensors& inputs,
               Measurements& result) {
  const Stopwatch first;
  InferRequest request = model.create_infer_request();
  request.infer(inputs);
  result.first_ms = first.milliseconds();
  const Stopwatch total;
  do {
    const Stopwatch one;
    request.infer(inputs);
    result.run_ms.push_back(one.milliseconds());
  } while (total.milliseconds() < flags.seconds * 1000);
  std::ranges::sort(result.run_ms);
  if (flags.profile) result.steps = profile(request, inputs);
}

void print_steps(const std::vector<StepProfile>& steps) {
  double total = 0;
  std::map<std::string, double> by_kernel;
  for (const StepProfile& step : steps) {
    total += step.seconds;
    by_kernel[step.kernel] += step.seconds;
  }
  const auto rate = [](double amount, double seconds) {
    return amount > 0 ? concat("{:.1f}", amount / seconds / 1e9) : "";
  };
  fmt::print("\n{:>9} {:>6} {:>8} {:>7}  {:<32} node\n", "ms", "share", "GFLOP/s", "GB/s",
             "kernel");
  for (const StepProfile& step : steps) {
    fmt::print("{:9.3f} {:5.1f}% {:>8} {:>7}  {:<32} {}\n", step.seconds * 1e3,
               100 * step.seconds / total, rate(step.flops, step.seconds),
               rate(step.bytes, step.seconds), step.kernel, step.name);
  }
  fmt::print("\n{:>9} {:>6}  kernel\n", "ms", "share");
  for (const auto& [kernel, seconds] : by_kernel) {
    fmt::print("{:9.3f} {:5.1f}%  {}\n", seconds * 1e3, 100 * seconds / total, kernel);
  }
}

void print_text(const Measurements& result, const Ports& ports, const Tensors& inputs) {
  for (size_t i = 0; i < ports.size(); ++i) {
    fmt::print("{}\n",
               concat("input '{}' {}{}", ports[i].name, inputs[i].type(), inputs[i].dims()));
  }
  fmt::print("load and compile {:10.3f} ms\nfirst result     {:10.3f} ms\n", result.compile_ms,
             result.first_ms);
  fmt::print("median latency   {:10.3f} ms  (fastest {:.3f}, 90th percentile {:.3f}, {} runs)\n",
             result.percentile(50), result.percentile(0), result.percentile(90),
             result.run_ms.size());
  if (!result.steps.empty()) print_steps(result.steps);
}

void print_json(const Measurements& result, const Ports& ports, const Tensors& inputs) {
  nlohmann::json report{{"compile_ms", result.compile_ms},    {"first_ms", result.first_ms},
                        {"median_ms", result.percentile(50)}, {"min_ms", result.percentile(0)},
                        {"p90_ms", result.percentile(90)},    {"runs", result.run_ms.size()}};
  for (size_t i = 0; i < ports.size(); ++i) {
    report["inputs"][ports[i].name] = inputs[i].dims();
  }
  for (const StepProfile& step : result.steps) {
    report["steps"].push_back({{"name", step.name},
                               {"kernel", step.kernel},
                               {"ms", step.seconds * 1e3},
                               {"flops", step.flops},
                               {"bytes", step.bytes}});
  }
  fmt::print("{}\n", report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

void bench(const BenchFlags& flags) {
  Measurements result;
  const Stopwatch loading;
  const CompiledModel model = compile(flags);
  result.compile_ms = loading.milliseconds();
  const auto measure = [&] {
    const Tensors inputs = flags.files.empty() ? make_inputs(model.inputs(), flags.inputs)
                                               : read_inputs(model.inputs(), flags.files);
    time_runs(flags, model, inputs, result);
    (flags.json ? print_json : print_text)(result, model.inputs(), inputs);
  };
  with_context(measure, "{}", flags.model);
}

}  // namespace decant::cli
