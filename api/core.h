#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "decant/api/model.h"
#include "decant/api/variables.h"
#include "decant/backends/plugin/plugin.h"

namespace decant {

class InferRequest;

/// A model made ready for one device. It no longer needs the model's files. Copies share it, and
/// any number of threads may use it at once.
class CompiledModel {
 public:
  const Ports& inputs() const;
  const Ports& outputs() const;
  /// What a stateful model keeps from one inference to the next.
  const Ports& variables() const;
  /// The properties that it was compiled with, defaults included.
  const Config& config() const;

  InferRequest create_infer_request() const;
  /// Runs on a request that no other thread is using. The calls of a stateful model share one
  /// state, and take turns.
  Tensors operator()(std::span<const Tensor> inputs) const;

  /// Puts tensors given by name into the order of `inputs()`.
  Tensors arrange(const std::map<std::string, Tensor>& inputs) const;

 private:
  friend class Core;
  friend class InferRequest;
  struct Shared;

  CompiledModel(const Plugin& plugin, Model model, Config config);

  std::shared_ptr<Shared> shared_;
};

/// The working memory for one inference at a time. It keeps its model alive.
class InferRequest {
 public:
  /// Takes one tensor per input, which it reads in place, and gives one per output, which is the
  /// caller's to keep. With `profile`, appends what each step cost.
  Tensors infer(std::span<const Tensor> inputs, std::vector<StepProfile>* profile = nullptr);

  /// The variables that have been set, by an inference or by `set_variable`.
  const State& state() const { return state_; }
  void set_variable(const std::string& id, const Tensor& value);
  /// The next inference starts from the variable's initial value.
  void reset_variable(const std::string& id) { state_.erase(id); }
  void reset_state() { state_.clear(); }

  const CompiledModel& model() const { return model_; }

 private:
  friend class CompiledModel;
  explicit InferRequest(CompiledModel model);

  CompiledModel model_;
  std::unique_ptr<Request> request_;
  State state_;
};

/// Finds devices and compiles models for them. A plugin is loaded when it is first used.
class Core {
 public:
  Core();

  /// GPU is among them only if the machine has an adapter.
  std::vector<std::string> available_devices() const;
  /// Makes the plugin library at `path` answer to `device`.
  void register_plugin(const std::string& path, const std::string& device);
  /// Loads a library of user-defined ops, which every Core of the process then knows.
  static void add_extension(const std::string& path);
  /// AUTO is a real GPU if there is one, and otherwise CPU. METAL is the GPU if it runs on Metal.
  const Plugin& plugin(const std::string& device) const;

  /// The device that would run each node, by the node's name.
  std::map<std::string, std::string> query_model(const Model& model,
                                                 const std::string& device) const;
  CompiledModel compile_model(Model model, const std::string& device = "CPU",
                              const Config& config = {}) const;
  CompiledModel compile_model(const std::string& path, const std::string& device = "CPU",
                              const Config& config = {}) const;

 private:
  bool gpu_answers_to(std::string_view name) const;
  std::string resolve(const std::string& device) const;

  mutable std::mutex mutex_;
  std::map<std::string, std::string> plugin_paths_;
};

}  // namespace decant
