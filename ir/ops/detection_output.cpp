#include <algorithm>
#include <array>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/ops/ssd.h"

namespace decant::ops {
namespace {

enum class Coding { corner, center_size };

constexpr Attr<int64_t> background{"background_label_id"};
constexpr Attr<int64_t> top_k{"top_k"};
constexpr Attr<Ints> keep_top_k{"keep_top_k"};
constexpr Attr<bool> variance_in_target{"variance_encoded_in_target"};
constexpr Attr<Coding> code_type{
    "code_type", "caffe.PriorBoxParameter.CORNER caffe.PriorBoxParameter.CENTER_SIZE"};
constexpr Attr<bool> share_location{"share_location"};
constexpr Attr<double> nms_threshold{"nms_threshold"};
constexpr Attr<double> confidence_threshold{"confidence_threshold"};
constexpr Attr<bool> clip_after_nms{"clip_after_nms"};
constexpr Attr<bool> clip_before_nms{"clip_before_nms"};
/// MXNet's form: each prior competes only in its best class, and classes are numbered from 0.
constexpr Attr<bool> decrease_label_id{"decrease_label_id"};
constexpr Attr<bool> normalized{"normalized"};
constexpr Attr<int64_t> input_height{"input_height"};
constexpr Attr<int64_t> input_width{"input_width"};
constexpr Attr<double> objectness_score{"objectness_score"};

constexpr int64_t row_length = 7;

using Box = std::array<float, 4>;

struct Detection {
  float confidence;
  int64_t label;
  int64_t prior;
  Box box;
};
using Detections = std::vector<Detection>;

/// A prior in pixels is led by its image's index.
int64_t prior_length(const Attributes& attrs) { return attrs[normalized] ? 4 : 5; }

ValueTypes infer_detections(const Inference& in) {
  const Shape& offsets = in.shape(0);
  const Shape& confidences = in.shape(1);
  const Shape& priors = in.shape(2);
  require(offsets.rank() == 2 && confidences.rank() == 2 && priors.rank() == 3,
          "expected inputs of ranks 2, 2 and 3");
  require(!in.attrs[keep_top_k].empty(), "keep_top_k is empty");
  const Dim& images = offsets[0];
  const Dim count = floor_div(priors[2], prior_length(in.attrs));
  const Dim classes = floor_div(confidences[1], count);
  const Dim boxes_per_prior = in.attrs[share_location] ? 1 : classes;
  require(may_equal(confidences[0], images) && may_equal(confidences[1], count * classes) &&
              may_equal(offsets[1], count * boxes_per_prior * 4) &&
              (may_equal(priors[0], 1) || may_equal(priors[0], images)) &&
              may_equal(priors[1], in.attrs[variance_in_target] ? 1 : 2),
          "the inputs disagree on the number of images, priors or classes");

  Dim per_image = in.attrs[keep_top_k][0];
  if (in.attrs[keep_top_k][0] <= 0)
    per_image = classes * (in.attrs[top_k] > 0 ? in.attrs[top_k] : count);
  return {{in.common_float(), {1, 1, images * per_image, row_length}}};
}

Box clipped(Box box) {
  for (float& edge : box) {
    edge = std::clamp(edge, 0.0F, 1.0F);
  }
  return box;
}

float overlap(const Box& a, const Box& b) {
  const auto area = [](float width, float height) {
    return width > 0 && height > 0 ? width * height : 0;
  };
  const float shared = area(std::min(a[2], b[2]) - std::max(a[0], b[0]),
                            std::min(a[3], b[3]) - std::max(a[1], b[1]));
  if (shared == 0) return 0;
  return shared / (area(a[2] - a[0], a[3] - a[1]) + area(b[2] - b[0], b[3] - b[1]) - shared);
}

/// Orders by confidence, and keeps `limit` unless that is negative.
void keep_best(Detections& detections, int64_t limit) {
  std::ranges::stable_sort(detections, std::greater{}, &Detection::confidence);
  if (limit >= 0 && limit < std::ssize(detections)) detections.resize(limit);
}

class Detector {
 public:
  explicit Detector(const Evaluation& run)
      : attrs_(run.attrs),
        offsets_(convert(run.inputs[0], ElementType::f32)),
        confidences_(convert(run.inputs[1], ElementType::f32)),
        priors_(convert(run.inputs[2], ElementType::f32)),
        count_(priors_.dim(2) / prior_length(attrs_)),
        classes_(confidences_.dim(1) / count_) {}

  Detections detect(int64_t image) const {
    Detections kept;
    if (attrs_[decrease_label_id]) {
      suppress(image, best_of_each_prior(image), kept);
    } else {
      for (int64_t label = 0; label < classes_; ++label) {
        if (label != attrs_[background]) suppress(image, confident_in(image, label), kept);
      }
    }
    keep_best(kept, attrs_[keep_top_k][0] > 0 ? attrs_[keep_top_k][0] : -1);
    std::ranges::stable_sort(kept, {}, &Detection::label);
    return kept;
  }

 private:
  const float* confidences_of(int64_t image, int64_t prior) const {
    return confidences_.data<float>() + (image * count_ + prior) * classes_;
  }

  Detections confident_in(int64_t image, int64_t label) const {
    const auto threshold = static_cast<float>(attrs_[confidence_threshold]);
    Detections found;
    for (int64_t prior = 0; prior < count_; ++prior) {
      const float confidence = confidences_of(image, prior)[label];
      if (confidence > threshold) found.push_back({confidence, label, prior});
    }
    return found;
  }

  Detections best_of_each_prior(int64_t image) const {
    const auto threshold = static_cast<float>(attrs_[confidence_threshold]);
    Detections found;
    for (int64_t prior = 0; prior < count_ && classes_ > 1; ++prior) {
      const float* first = confidences_of(image, prior);
      const float* best = std::max_element(first + 1, first + classes_);
      if (*best >= threshold) found.push_back({*best, best - first, prior});
    }
    return found;
  }

  void suppress(int64_t image, Detections candidates, Detections& kept) const {
    keep_best(candidates, attrs_[top_k]);
    const auto threshold = static_cast<float>(attrs_[nms_threshold]);
    const size_t first = kept.size();
    for (Detection& candidate : candidates) {
      candidate.box = decode(image, candidate.prior, candidate.label);
      const auto covers = [&](const Detection& better) {
        return better.label == candidate.label && overlap(better.box, candidate.box) > threshold;
      };
      if (std::none_of(kept.begin() + first, kept.end(), covers)) kept.push_back(candidate);
    }
  }

  Box decode(int64_t image, int64_t prior, int64_t label) const {
    const int64_t length = prior_length(attrs_);
    const float* priors =
        priors_.data<float>() + image % priors_.dim(0) * priors_.dim(1) * priors_.dim(2);
    const int64_t place = image * count_ + prior;
    const float* offsets =
        offsets_.data<float>() + 4 * (attrs_[share_location] ? place : place * classes_ + label);
    Box box;
    Box shift;
    for (int edge = 0; edge < 4; ++edge) {
      box[edge] = priors[(prior + 1) * length - 4 + edge];
      if (!attrs_[normalized]) box[edge] /= attrs_[edge % 2 == 0 ? input_width : input_height];
      shift[edge] = offsets[edge];
      if (!attrs_[variance_in_target]) shift[edge] *= priors[priors_.dim(2) + prior * 4 + edge];
    }
    for (int axis = 0; axis < 2; ++axis) {
      float& low = box[axis];
      float& high = box[axis + 2];
      if (attrs_[code_type] == Coding::corner) {
        low += shift[axis];
        high += shift[axis + 2];
        continue;
      }
      const float centre = (low + high) / 2 + shift[axis] * (high - low);
      const float size = std::exp(shift[axis + 2]) * (high - low);
      low = centre - size / 2;
      high = centre + size / 2;
    }
    return attrs_[clip_before_nms] ? clipped(box) : box;
  }

  const Attributes& attrs_;
  Tensor offsets_;
  Tensor confidences_;
  Tensor priors_;
  int64_t count_;
  int64_t classes_;
};

void evaluate_detections(const Evaluation& run) {
  const Detector detector(run);
  std::vector<float> rows;
  for (int64_t image = 0; image < run.inputs[0].dim(0); ++image) {
    for (const auto& [confidence, label, prior, box] : detector.detect(image)) {
      const int64_t reported = run.attrs[decrease_label_id] ? label - 1 : label;
      const Box edges = run.attrs[clip_after_nms] ? clipped(box) : box;
      rows.insert(rows.end(),
                  {static_cast<float>(image), static_cast<float>(reported), confidence});
      rows.insert(rows.end(), edges.begin(), edges.end());
    }
  }
  rows.push_back(-1);
  rows.resize(run.outputs[0].size());
  run.store(Tensor::of(run.outputs[0].dims(), rows));
}

}  // namespace

const OpDef& DetectionOutput = define({
    .name = "DetectionOutput",
    .opset = 8,
    .inputs = {3},
    .backend_attrs = {{background, 0},
                      {top_k, -1},
                      {variance_in_target, false},
                      keep_top_k,
                      {code_type, Coding::corner},
                      {share_location, true},
                      nms_threshold,
                      {confidence_threshold, 0},
                      {clip_after_nms, false},
                      {clip_before_nms, false},
                      {decrease_label_id, false},
                      {normalized, false},
                      {input_height, 1},
                      {input_width, 1},
                      {objectness_score, 0}},
    .infer = infer_detections,
    .evaluate = evaluate_detections,
});

}  // namespace decant::ops
