// Custom operators that published models use.

#include <flatbuffers/flexbuffers.h>

#include <cfloat>
#include <cmath>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tflite/importers.h"
#include "decant/ir/composites/boxes.h"
#include "decant/ir/ops/indexing.h"

namespace decant::tflite {
namespace {

using enum ElementType;

flexbuffers::Reference flexible_options(const OperatorReader& node) {
  const std::span<const uint8_t> bytes = node.custom_options();
  require(flexbuffers::VerifyBuffer(bytes.data(), bytes.size()), "its options are damaged");
  return flexbuffers::GetRoot(bytes.data(), bytes.size());
}

/// The options are the op's name and its node, serialized.
Exprs flex(OperatorReader& node) {
  const std::string serialized = flexible_options(node).AsVector()[1].AsString().str();
  return tensorflow::import_serialized(serialized, node.region(), node.inputs());
}

/// MediaPipe's. The options are three integers: 1 for the padding SAME, and the strides.
Expr transposed_convolution_with_bias(OperatorReader& node) {
  std::array<int32_t, 3> options{};
  require(node.custom_options().size() >= sizeof options, "its options are damaged");
  std::memcpy(options.data(), node.custom_options().data(), sizeof options);
  const auto [padding, stride_w, stride_h] = options;
  const Ints strides{stride_h, stride_w};
  const Expr x = with_rank(node.input(0), 4);
  const Expr filter = transpose(node.input(1), {1, 2, 0, 3});
  const Expr sizes = sizes_of(x, 1, 3);
  const Expr full = (sizes - 1) * strides + sizes_of(filter, 0, 2);
  const Expr cropped = full - maximum(sizes_of(filter, 0, 2) - (sizes - 1) % strides - 1, 0);
  return node.as("Conv2DBackpropInput", {padding == 1 ? cropped : full, filter, x},
                 {{"padding", "SAME"}, {"strides", Ints{1, stride_h, stride_w, 1}}}) +
         node.input(2);
}

/// The last stage of an SSD, for one image. The inputs are deltas [1, B, 4], scores [1, B, C] and
/// anchors [B, 4] as centres and sizes.
class DetectionPostProcess {
 public:
  explicit DetectionPostProcess(OperatorReader& node)
      : node_(node), options_(flexible_options(node).AsMap()), limit_(count("max_detections")) {}

  /// The boxes, their classes, their scores and their number.
  Exprs import() const {
    const Expr boxes = decoded_boxes();
    const Expr scores = slice(squeeze(node_.input(1), {0}), 1, -count("num_classes"), to_end);
    const bool is_regular = options_["use_regular_nms"].AsBool();
    const Expr rows = is_regular ? by_class(boxes, scores) : by_best_class(boxes, scores);
    const auto filled_up = [&](Expr found) { return unsqueeze(padded_to(found, limit_), {0}); };
    return {filled_up(gather(boxes, gather(rows, 0, 1), 0)),
            filled_up(cast(gather(rows, 1, 1), f32)),
            filled_up(build(ops::GatherND, {scores, rows})), cast(size_of(rows, 0), f32)};
  }

 private:
  int64_t count(const char* name) const {
    const int64_t number = options_[name].AsInt64();
    require(number > 0 && number <= INT32_MAX, "the option '{}' is missing or out of range", name);
    return number;
  }

  Expr decoded_boxes() const {
    std::vector<float> scales;
    for (const char* name : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
      scales.push_back(options_[name].AsFloat());
    }
    const Expr deltas = slice(squeeze(node_.input(0), {0}), 1, 0, 4);
    const Expr centres = slice(node_.input(2), 1, 0, 2);
    const Expr halves = slice(node_.input(2), 1, 2, 4) * 0.5;
    return moved_boxes(concatenate({centres - halves, centres + halves}, 1),
                       deltas / node_.region().constant(vector_tensor(scales)), 0, INFINITY);
  }

  Expr survivors(Expr boxes, Expr scores, int64_t limit) const {
    const Expr overlap = node_.region().scalar(options_["nms_iou_threshold"].AsFloat(), f32);
    const float least_score = options_["nms_score_threshold"].AsFloat();
    return surviving_boxes(expand(boxes, {size_of(scores, 0), 1, 1}), scores, limit,
                           next_above(overlap), std::nextafter(least_score, -FLT_MAX));
  }

  // These two give rows of box and class, the best first.

  Expr by_class(Expr boxes, Expr scores) const {
    const bool has_limit = !options_["detections_per_class"].IsNull();
    const int64_t per_class = has_limit ? count("detections_per_class") : 100;
    const Expr rows = flip(survivors(boxes, transpose(scores, {1, 0}), per_class), 1);
    return gather(rows, best_of(build(ops::GatherND, {scores, rows}), limit_)[1], 0);
  }

  Expr by_best_class(Expr boxes, Expr scores) const {
    require(count("max_classes_per_detection") == 1,
            "several classes for one box are not supported");
    const Exprs best = best_of(scores, 1);
    const Expr kept = gather(survivors(boxes, transpose(best[0], {1, 0}), limit_), 1, 1);
    return concatenate({unsqueeze(kept, {1}), gather(best[1], kept, 0)}, 1);
  }

  OperatorReader& node_;
  flexbuffers::Map options_;
  int64_t limit_;
};

}  // namespace

Importers custom_importers() {
  return {
      {"Convolution2DTransposeBias", transposed_convolution_with_bias},
      {"Flex", flex},
      {"TFLite_Detection_PostProcess",
       [](OperatorReader& node) { return DetectionPostProcess(node).import(); }},
  };
}

}  // namespace decant::tflite
