#pragma once

#include <string>
#include <utility>
#include <vector>

#include "decant/backends/plugin/plugin.h"

namespace decant {

/// Loads a plugin library for the rest of the process. Fails, naming the file, on one that is not
/// a plugin or was built for another ABI version.
const Plugin& load_plugin(const std::string& path);
/// Makes the ops of an extension library known to the whole process.
void load_extension(const std::string& path);

struct PluginFile {
  std::string device;
  std::string path;
};

/// The libraries named `libdecant_<device>_plugin.so` beside Decant's own, then those in the
/// folders of DECANT_PLUGIN_PATH. None is loaded, and the current folder is never searched.
std::vector<PluginFile> find_plugins();

}  // namespace decant
