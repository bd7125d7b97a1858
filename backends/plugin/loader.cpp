#include "decant/backends/plugin/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "decant/ir/strings.h"

namespace decant {
namespace {

namespace fs = std::filesystem;

fs::path find_own_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&find_plugins), &library);
  std::error_code ignored;
  return fs::absolute(library.dli_fname, ignored).parent_path();
}

/// Found at load time: the path may be relative, and the program may change its folder later.
const fs::path own_folder = find_own_folder();

void add_plugins_in(const fs::path& folder, std::vector<PluginFile>& plugins) {
  constexpr std::string_view prefix = "libdecant_";
  constexpr std::string_view suffix = "_plugin.so";
  const size_t first = plugins.size();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    const size_t length = name.size() - prefix.size() - suffix.size();
    plugins.push_back({upper_case(name.substr(prefix.size(), length)), entry.path()});
  }
  std::ranges::sort(std::span(plugins).subspan(first), {}, &PluginFile::device);
}

}  // namespace

const Plugin& load_plugin(const std::string& path) {
  void* library = dlopen(fs::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail("cannot load the plugin '{}': {}", path, dlerror());
  const auto describe = reinterpret_cast<decltype(&decant_plugin)>(dlsym(library, "decant_plugin"));
  require(describe != nullptr, "'{}' is not a Decant plugin: it does not export decant_plugin",
          path);
  const PluginEntry& entry = *describe();
  require(
      entry.abi_version == plugin_abi_version,
      "the plugin '{}' was built for ABI version {}, but this Decant has version {}; rebuild it",
      path, entry.abi_version, plugin_abi_version);
  return *entry.plugin;
}

std::vector<PluginFile> find_plugins() {
  std::vector<PluginFile> plugins;
  add_plugins_in(own_folder, plugins);
  const char* more = std::getenv("DECANT_PLUGIN_PATH");
  for (const std::string_view folder : split(more ? more : "", ':')) {
    if (!folder.empty()) add_plugins_in(folder, plugins);
  }
  return plugins;
}

}  // namespace decant
