#include "decant/backends/plugin/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "decant/backends/plugin/extension.h"
#include "decant/ir/extension.h"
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

/// What a library says of itself through the function `symbol`. It is never unloaded.
template <class Entry>
const Entry& load_entry(const std::string& path, std::string_view kind, const char* symbol) {
  void* library = dlopen(fs::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail("cannot load the {} '{}': {}", kind, path, dlerror());
  const auto describe = reinterpret_cast<const Entry* (*)()>(dlsym(library, symbol));
  require(describe != nullptr, "'{}' is not a Decant {}: it does not export {}", path, kind,
          symbol);
  const Entry& entry = *describe();
  require(entry.abi_version == plugin_abi_version,
          "the {} '{}' was built for ABI version {}, but this Decant has version {}; rebuild it",
          kind, path, entry.abi_version, plugin_abi_version);
  return entry;
}

}  // namespace

const Plugin& load_plugin(const std::string& path) {
  return *load_entry<PluginEntry>(path, "plugin", "decant_plugin").plugin;
}

void load_extension(const std::string& path) {
  for (const OpDef& op : load_entry<ExtensionEntry>(path, "extension", "decant_extension").ops()) {
    with_context([&] { define_extension(op); }, "{}", path);
  }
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
