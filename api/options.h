#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "decant/ir/read_options.h"

// The options of converting and saving. `parse_flags` fills them in from mo's flags.

namespace decant {

/// Told which stage is running, and how far it has come from 0 to 1. Any thread may call it.
using Progress = std::function<void(std::string_view stage, double done)>;

// In the next two, an entry without a name is for the input at its position.

/// One number, or one for each channel in the order in which the source model has them.
struct ChannelValues {
  std::string input;
  Reals numbers;
};

struct PortLayouts {
  std::string port;
  /// What the source model has, and what the converted one should show. Either may be empty.
  Layout source;
  Layout target;
};

/// An input, and the output that is fed back to it.
struct StatePair {
  std::string input;
  std::string output;
};

struct ConvertOptions {
  /// Shapes, types, values, cuts and order. Shapes are in the source model's layout.
  std::vector<InputOverride> inputs;
  /// Tensors or nodes that take the place of the model's outputs.
  Strings outputs;
  /// The size of each input's axis N, or of its first if it has no layout.
  std::optional<Dim> batch;

  // A converted model reverses the channels, subtracts the mean and then divides by the scale.
  bool reverse_input_channels = false;
  std::vector<ChannelValues> mean_values;
  std::vector<ChannelValues> scale_values;
  /// For all inputs, in place of `scale_values`.
  std::optional<double> scale;
  std::vector<PortLayouts> layouts;

  /// Folds the arithmetic on the given shapes too, after which they cannot be changed.
  bool static_shape = false;
  bool optimize = true;
  /// mo's MakeStateful.
  std::vector<StatePair> state_pairs;
  /// mo's LowLatency2. Tells whether the states start as zeros.
  std::optional<bool> low_latency;

  /// The name stored in the model. By default, the stem of its file.
  std::string model_name;
  Strings saved_model_tags;
  /// Of a SavedModel or a TFLite model. By default `serving_default`, or the only one.
  std::string signature;
  Progress progress;
  /// Shown the source model before any of it is imported.
  std::function<void(const Outline&)> observe;
};

struct SaveOptions {
  /// Stores weights as f16, except those that it would damage.
  bool compress_to_fp16 = false;
  /// 11, 10 or 7.
  int ir_version = 11;
  Progress progress;
};

}  // namespace decant
