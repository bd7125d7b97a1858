#include "decant/cli/commands.h"

namespace decant::cli {

Config device_config(const DeviceFlags& flags) {
  Config config;
  for (const std::string& property : flags.properties) {
    const size_t equals = property.find('=');
    if (equals == std::string::npos) {
      throw UsageError(concat("--config '{}': expected KEY=VALUE", property));
    }
    config[property.substr(0, equals)] = property.substr(equals + 1);
  }
  return config;
}

CompiledModel compile(const DeviceFlags& flags) {
  return Core().compile_model(flags.model, flags.device, device_config(flags));
}

void list_devices() {
  const Core core;
  for (const std::string& device : core.available_devices()) {
    try {
      const Plugin& plugin = core.plugin(device);
      fmt::print("{}: {}\n", device, plugin.description());
      for (const auto& [property, value] : plugin.default_config()) {
        fmt::print("  {}={}\n", property, value);
      }
    } catch (const Error& error) {
      fmt::print("{}: unusable: {}\n", device, error.what());
    }
  }
}

}  // namespace decant::cli
