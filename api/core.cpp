#include "decant/api/core.h"

#include <filesystem>

#include "decant/backends/plugin/loader.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

Strings keys_of(const std::map<std::string, std::string>& map) {
  Strings keys;
  for (const auto& [key, value] : map) {
    keys.push_back(key);
  }
  return keys;
}

Config complete_config(Config defaults, const Config& given, const std::string& device) {
  for (const auto& [key, value] : given) {
    const auto property = defaults.find(upper_case(trim(key)));
    if (property == defaults.end()) {
      throw UsageError(concat("the device {} has no property '{}'; it has {}", device, key,
                              join(keys_of(defaults))));
    }
    property->second = trim(value);
  }
  return defaults;
}

}  // namespace

Core::Core() {
  for (const PluginFile& file : find_plugins()) {
    plugin_paths_.emplace(file.device, file.path);
  }
}

std::vector<std::string> Core::available_devices() const {
  const bool has_gpu = gpu_answers_to("GPU");
  const std::scoped_lock lock(mutex_);
  Strings devices = keys_of(plugin_paths_);
  if (!has_gpu) std::erase(devices, "GPU");
  return devices;
}

void Core::register_plugin(const std::string& path, const std::string& device) {
  load_plugin(path);
  const std::scoped_lock lock(mutex_);
  plugin_paths_[upper_case(trim(device))] = std::filesystem::absolute(path);
}

void Core::add_extension(const std::string& path) { load_extension(path); }

bool Core::gpu_answers_to(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = plugin_paths_.find("GPU");
  return found != plugin_paths_.end() && load_plugin(found->second).answers_to(name);
}

std::string Core::resolve(const std::string& device) const {
  std::string name = upper_case(device);
  std::erase(name, ' ');
  if (name == "AUTO") return gpu_answers_to(name) ? "GPU" : "CPU";
  if (name == "METAL" && gpu_answers_to(name)) return "GPU";
  // The GPU leaves to the CPU what it cannot run, whether or not it is asked to.
  return name == "HETERO:GPU,CPU" ? "GPU" : upper_case(trim(device));
}

const Plugin& Core::plugin(const std::string& device) const {
  const std::string name = resolve(device);
  const std::scoped_lock lock(mutex_);
  const auto found = plugin_paths_.find(name);
  if (found == plugin_paths_.end()) {
    throw UsageError(concat("there is no device named '{}'; the devices are {}", device,
                            join(keys_of(plugin_paths_))));
  }
  return load_plugin(found->second);
}

std::map<std::string, std::string> Core::query_model(const Model& model,
                                                     const std::string& device) const {
  const std::string name = resolve(device);
  const Plugin& chosen = plugin(name);
  std::map<std::string, std::string> devices = chosen.delegated_nodes(model.graph().clone());
  for (const Node& node : model.graph().nodes()) {
    if (chosen.supports(node)) devices.emplace(node.name, name);
  }
  return devices;
}

CompiledModel Core::compile_model(Model model, const std::string& device,
                                  const Config& config) const {
  const Plugin& chosen = plugin(device);
  for (const Node& node : model.graph().nodes()) {
    require(chosen.supports(node), "the device {} cannot run {}", device, node);
  }
  return {chosen, std::move(model), complete_config(chosen.default_config(), config, device)};
}

CompiledModel Core::compile_model(const std::string& path, const std::string& device,
                                  const Config& config) const {
  Model model = read_model(path);
  return with_context([&] { return compile_model(std::move(model), device, config); }, "{}", path);
}

}  // namespace decant
