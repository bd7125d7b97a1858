#include "decant/backends/gpu/webgpu.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "decant/ir/error.h"

namespace decant::gpu {
namespace {

/// The release whose headers we are built with. Its structures change from one to the next.
constexpr uint32_t major_version = 29;

#ifdef __APPLE__
constexpr std::string_view suffix = ".dylib";
#else
constexpr std::string_view suffix = ".so";
#endif

/// The user's choice; or else the `wgpu` package beside ours, or the system's library.
std::vector<std::string> places() {
  if (const char* chosen = std::getenv("DECANT_WGPU_LIBRARY")) return {chosen};
  Dl_info plugin{};
  dladdr(reinterpret_cast<const void*>(&places), &plugin);
  const std::filesystem::path packages =
      std::filesystem::path(plugin.dli_fname).parent_path() / "../..";
  return {concat("{}/wgpu/resources/libwgpu_native-release{}", packages.string(), suffix),
          concat("libwgpu_native{}", suffix)};
}

void* open_library() {
  for (const std::string& place : places()) {
    if (void* library = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  fail(
      "the GPU device needs wgpu-native {}, which is not at {}; install it with "
      "`pip install 'decant[gpu]'`, or set DECANT_WGPU_LIBRARY to its path",
      major_version, join(places(), " or "));
}

}  // namespace

const WebGpu& WebGpu::get() {
  static const WebGpu functions;
  return functions;
}

WebGpu::WebGpu() : library_(open_library()) {
  const uint32_t found = GetVersion() >> 24;
  require(found == major_version, "the GPU device needs wgpu-native {}, but found version {}",
          major_version, found);
}

void* WebGpu::find(const char* name) const {
  void* function = dlsym(library_, name);
  require(function != nullptr, "the library is not wgpu-native {}: it lacks {}", major_version,
          name);
  return function;
}

}  // namespace decant::gpu
