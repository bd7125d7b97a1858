#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "decant/ir/graph.h"

// What a device implements. A plugin is a shared library that exports `decant_plugin`.

namespace decant {

/// Properties by name, such as INFERENCE_NUM_THREADS. Core passes names in upper case and values
/// trimmed.
using Config = std::map<std::string, std::string>;

/// One step of a run, for `decant bench --profile`.
struct StepProfile {
  std::string name;    ///< The source model's node.
  std::string kernel;  ///< What ran it.
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
};

/// The working memory of one inference at a time. Different requests may run at once.
class Request {
 public:
  virtual ~Request() = default;

  /// Takes one tensor per parameter, which Core has checked against its type, and gives one per
  /// result. The outputs are the caller's to keep and change: they share memory with nothing.
  /// With `profile`, also appends what each step cost.
  virtual Tensors run(std::span<const Tensor> inputs, std::vector<StepProfile>* profile) = 0;
};

/// A compiled graph. It reads no file, and outlives its requests. Any thread may call it.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual std::unique_ptr<Request> create_request() const = 0;
  /// How many requests must run at once to keep the device busy.
  virtual int optimal_requests() const { return 1; }
};

class Plugin {
 public:
  virtual ~Plugin() = default;

  /// One line for `decant devices`.
  virtual std::string description() const = 0;
  /// The properties that `compile` understands, with their defaults. Core refuses any other.
  virtual Config default_config() const = 0;
  /// Whether the device can serve under a name on this machine: "GPU", "METAL", or "AUTO" if it
  /// should be preferred to the CPU. Only the plugin named GPU is asked.
  virtual bool answers_to(std::string_view /*name*/) const { return false; }
  virtual bool supports(const Node& node) const = 0;
  /// For each node that the device would leave to another, by its name: that device.
  virtual std::map<std::string, std::string> delegated_nodes(Graph /*graph*/) const {
    return {};
  }  // NOLINT(performance-unnecessary-value-param)
  /// `graph` is the plugin's to change; `config` holds every property of `default_config`.
  virtual std::unique_ptr<Executable> compile(Graph graph, const Config& config) const = 0;
};

/// Rises with every change to this header, or to the graph's, that breaks a built plugin.
inline constexpr uint32_t plugin_abi_version = 1;

struct PluginEntry {
  uint32_t abi_version = plugin_abi_version;
  /// Lives as long as the process.
  const Plugin* plugin = nullptr;
};

}  // namespace decant

extern "C" [[gnu::visibility("default")]] const decant::PluginEntry* decant_plugin();
