#pragma once

#include "decant/backends/plugin/plugin.h"

// A library of user-defined ops exports `decant_extension`. See ir/extension.h for their names.

namespace decant {

struct ExtensionEntry {
  uint32_t abi_version = plugin_abi_version;
  /// Called only if the versions agree.
  std::vector<OpDef> (*ops)() = nullptr;
};

}  // namespace decant

extern "C" [[gnu::visibility("default")]] const decant::ExtensionEntry* decant_extension();
