#include "decant/backends/plugin/plugin.h"

#include <algorithm>

#include "decant/backends/gpu/device.h"
#include "decant/backends/gpu/executable.h"
#include "decant/backends/gpu/partition.h"
#include "decant/backends/plugin/loader.h"
#include "decant/ir/strings.h"
#include "decant/passes/lowering.h"
#include "decant/passes/optimize.h"

namespace decant::gpu {
namespace {

const Plugin& cpu_plugin() {
  const std::vector<PluginFile> files = find_plugins();
  const auto found = std::ranges::find(files, "CPU", &PluginFile::device);
  require(found != files.end(), "the GPU device needs the CPU device's plugin beside it");
  return load_plugin(found->path);
}

void prepare(Graph& graph) {
  optimize(graph, {.for_execution = true});
  std::vector<Rule> rules = simplifying_rules();
  rules.push_back(attention_spelled_out());
  rules.push_back(constant_folding({.for_execution = true}));
  rewrite(graph, rules);
}

class GpuPlugin final : public Plugin {
 public:
  std::string description() const override {
    const Device& device = Device::get();
    return concat("{}, through {}{}", device.name(), device.is_metal() ? "Metal" : "Vulkan",
                  device.is_software() ? "; it is software, and slower than CPU" : "");
  }

  bool answers_to(std::string_view name) const override {
    try {
      const Device& device = Device::get();
      return name == "GPU" || (name == "METAL" && device.is_metal()) ||
             (name == "AUTO" && !device.is_software());
    } catch (const Error&) {
      return false;
    }
  }

  Config default_config() const override {
    return {{"INFERENCE_PRECISION_HINT", "f32"}, {"PERFORMANCE_HINT", "LATENCY"}};
  }

  bool supports(const Node& /*node*/) const override { return true; }

  std::map<std::string, std::string> delegated_nodes(Graph graph) const override {
    prepare(graph);
    std::map<std::string, std::string> devices;
    for (const Segment& segment : partition(graph, Device::get().largest_tensor())) {
      for (const Node* node : segment.nodes) {
        if (!segment.is_on_gpu) devices[node->name] = "CPU";
      }
    }
    return devices;
  }

  std::unique_ptr<Executable> compile(Graph graph, const Config& config) const override {
    const std::string precision = lower_case(config.at("INFERENCE_PRECISION_HINT"));
    if (precision != "f32" && precision != "f16" && precision != "bf16") {
      throw UsageError(
          concat("INFERENCE_PRECISION_HINT must be f32, f16 or bf16, found '{}'", precision));
    }
    Device::get();
    prepare(graph);
    return make_executable(std::move(graph), cpu_plugin(), precision == "f16");
  }
};

}  // namespace
}  // namespace decant::gpu

const decant::PluginEntry* decant_plugin() {
  static const decant::gpu::GpuPlugin plugin;
  static const decant::PluginEntry entry{.plugin = &plugin};
  return &entry;
}
