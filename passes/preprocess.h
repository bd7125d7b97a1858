#pragma once

#include <optional>
#include <vector>

#include "decant/ir/layout.h"

// Steps between the tensors that a program has and those that a model takes and gives.

namespace decant {

struct ProcessingStep {
  enum class Kind {
    /// To `type`, or else to the one at the far end.
    convert_type,
    /// To `layout`, or else to the one at the far end.
    convert_layout,
    /// By the order in `numbers`.
    transpose,
    /// These two take one number, or one per channel.
    subtract,
    divide,
    reverse_channels,
    /// The sum of the channels times `numbers`, as one channel.
    mix_channels,
    /// To the height and width in `numbers`, or else the model's.
    resize_nearest,
    resize_linear,
    resize_cubic,
    /// `numbers` holds the begin on each axis, and then the end.
    crop,
    /// To the range between two `numbers`.
    clamp,
  };

  Kind kind;
  Reals numbers;
  std::optional<ElementType> type;
  Layout layout;
  /// The axis of the channels, in place of the layout's C.
  std::optional<int64_t> axis;
};

/// What lies between one port of a model and the program's tensor. After the steps, the type and
/// the layout are converted if they still differ. What is not given is as the model has it.
struct Processing {
  std::optional<ElementType> tensor_type;
  Layout tensor_layout;
  Layout model_layout;
  /// For inputs only: the tensor's shape, or else its height and width.
  std::optional<Shape> tensor_shape;
  std::optional<Dims> tensor_image_size;
  std::vector<ProcessingStep> steps;
};

void add_preprocessing(Graph& graph, size_t input, const Processing& processing);
void add_postprocessing(Graph& graph, size_t output, const Processing& processing);

}  // namespace decant
