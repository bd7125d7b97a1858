#include "decant/backends/plugin/plugin.h"

#include <algorithm>
#include <charconv>

#include "decant/backends/cpu/kernels/dispatch.h"
#include "decant/backends/cpu/lowering/half_precision.h"
#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/backends/cpu/lowering/quantized.h"
#include "decant/backends/cpu/plan/executable.h"
#include "decant/backends/cpu/system/host.h"
#include "decant/passes/optimize.h"

namespace decant::cpu {
namespace {

constexpr int kMostThreads = 1024;

// The position of a property's value among `choices`, in any letter case.
size_t choose(const Config& config, const std::string& property, const Strings& choices) {
  const std::string& value = config.at(property);
  const auto found = std::ranges::find_if(choices, [&](const std::string& choice) {
    return std::ranges::equal(choice, value, [](unsigned char a, unsigned char b) {
      return std::tolower(a) == std::tolower(b);
    });
  });
  if (found == choices.end()) {
    throw UsageError(
        concat("{} must be one of {} here, found '{}'", property, join(choices), value));
  }
  return found - choices.begin();
}

const Kernels& choose_kernels(const Config& config) {
  const std::vector<const Kernels*> supported = supported_kernels();
  require(!supported.empty(), "the CPU device needs a processor with SSE4.2");
  Strings names;
  for (const Kernels* kernels : supported) {
    names.emplace_back(kernels->name);
  }
  names.emplace_back("auto");
  return *supported[choose(config, "CPU_INSTRUCTION_SET", names) % supported.size()];
}

int choose_threads(const Config& config) {
  const std::string& value = config.at("INFERENCE_NUM_THREADS");
  const char* end = value.data() + value.size();
  int threads = -1;
  if (std::from_chars(value.data(), end, threads).ptr != end || threads < 0 ||
      threads > kMostThreads) {
    throw UsageError(concat("INFERENCE_NUM_THREADS must be a number from 0 to {}, found '{}'",
                            kMostThreads, value));
  }
  return threads == 0 ? usable_cores() : threads;
}

class CpuPlugin : public Plugin {
 public:
  std::string description() const override {
    return concat("Vector kernels for this processor ({}, {} threads)",
                  choose_kernels(default_config()).name, usable_cores());
  }

  Config default_config() const override {
    return {{"CPU_INSTRUCTION_SET", "auto"},
            {"INFERENCE_NUM_THREADS", "0"},
            {"INFERENCE_PRECISION_HINT", "f32"},
            {"PERFORMANCE_HINT", "LATENCY"}};
  }

  // What has no kernel runs by its reference implementation.
  bool supports(const Node&) const override { return true; }

  std::unique_ptr<Executable> compile(Graph graph, const Config& config) const override {
    const Kernels& kernels = choose_kernels(config);
    // The hint permits less precision. It is taken only where that is faster.
    const bool bf16 = choose(config, "INFERENCE_PRECISION_HINT", {"f32", "bf16", "f16"}) == 1 &&
                      has_native_bf16(kernels);
    const bool for_latency = choose(config, "PERFORMANCE_HINT", {"LATENCY", "THROUGHPUT"}) == 0;
    const std::shared_ptr<ThreadPool> pool = ThreadPool::shared(choose_threads(config));

    widen_half_precision(graph);
    spell_out_quantization(graph);
    optimize(graph, {.for_execution = true});
    streamline_quantization(graph);
    // For throughput the callers' requests fill the cores, each on its own thread.
    return make_executable(lower(graph, {kernels, *pool}, bf16), kernels,
                           for_latency ? pool : ThreadPool::shared(1),
                           for_latency ? 1 : pool->threads());
  }
};

}  // namespace
}  // namespace decant::cpu

const decant::PluginEntry* decant_plugin() {
  static const decant::cpu::CpuPlugin plugin;
  static const decant::PluginEntry entry{.plugin = &plugin};
  return &entry;
}
