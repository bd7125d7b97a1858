#include "decant/ir/ops/suppression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <queue>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"

namespace decant {
namespace {

constexpr Attr<bool> clockwise{"clockwise"};

// The arithmetic is f32, as in other runtimes: thresholds are met exactly or not at all.
struct Box {
  static constexpr int length = 4;

  Box(const float* numbers, const Attributes& attrs) {
    const bool by_corners = attrs[attr::box_encoding] == BoxEncoding::corner;
    for (size_t axis = 0; axis < 2; ++axis) {
      const float first = numbers[axis];
      const float second = numbers[axis + 2];
      low[axis] = by_corners ? std::min(first, second) : first - second / 2;
      high[axis] = by_corners ? std::max(first, second) : first + second / 2;
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

float intersection_over_union(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  float shared = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    shared *=
        std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
  }
  return shared / (a.area() + b.area() - shared);
}

using Point = std::complex<double>;
/// Convex, with the corners in the order of increasing angle.
using Polygon = std::vector<Point>;

double cross(Point a, Point b) { return (std::conj(a) * b).imag(); }

double area(const Polygon& polygon) {
  double doubled = 0;
  for (size_t i = 0; i < polygon.size(); ++i) {
    doubled += cross(polygon[i], polygon[(i + 1) % polygon.size()]);
  }
  return doubled / 2;
}

/// The part of the polygon to the left of the line from one point to another.
Polygon left_of(const Polygon& polygon, Point from, Point to) {
  Polygon part;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Point here = polygon[i];
    const Point next = polygon[(i + 1) % polygon.size()];
    const double side = cross(to - from, here - from);
    const double next_side = cross(to - from, next - from);
    if (side >= 0) part.push_back(here);
    if (side * next_side < 0) part.push_back(here + (next - here) * (side / (side - next_side)));
  }
  return part;
}

struct RotatedBox {
  static constexpr int length = 5;

  RotatedBox(const float* numbers, const Attributes& attrs) {
    const Point centre(numbers[0], numbers[1]);
    const Point half(numbers[2] / 2, numbers[3] / 2);
    const Point turn = std::polar<double>(1, attrs[clockwise] ? numbers[4] : -numbers[4]);
    for (const Point corner : {half, -std::conj(half), -half, std::conj(half)}) {
      corners.push_back(centre + corner * turn);
    }
  }

  Polygon corners;
};

float intersection_over_union(const RotatedBox& a, const RotatedBox& b) {
  if (area(a.corners) <= 0 || area(b.corners) <= 0) return 0;
  Polygon shared = a.corners;
  for (size_t i = 0; i < b.corners.size(); ++i) {
    shared = left_of(shared, b.corners[i], b.corners[(i + 1) % b.corners.size()]);
  }
  return area(shared) / (area(a.corners) + area(b.corners) - area(shared));
}

struct Candidate {
  int64_t image;
  int64_t label;
  int64_t box;
  float score;
  /// How many of the kept boxes it has been compared with.
  size_t compared = 0;

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

struct Rules {
  explicit Rules(const Evaluation& run)
      : limit(run.inputs.size() > 2 ? to_integer(run.inputs[2]) : 0),
        overlap(real_or_zero(run, 3)),
        score(real_or_zero(run, 4)),
        sigma(real_or_zero(run, 5)) {}

  static float real_or_zero(const Evaluation& run, size_t input) {
    return input < run.inputs.size() ? to_real(run.inputs[input]) : 0;
  }

  int64_t limit;
  float overlap;
  float score;
  float sigma;
};

template <class Kind>
std::vector<Candidate> select(std::priority_queue<Candidate> waiting,
                              const std::vector<Kind>& boxes, const Rules& rules) {
  std::vector<Candidate> kept;
  while (!waiting.empty() && std::ssize(kept) < rules.limit) {
    Candidate next = waiting.top();
    waiting.pop();
    const float former_score = next.score;
    bool is_suppressed = false;
    while (next.compared < kept.size() && !is_suppressed) {
      const float overlap =
          intersection_over_union(boxes[next.box], boxes[kept[next.compared++].box]);
      if (rules.sigma > 0) next.score *= std::exp(-0.5F * overlap * overlap / rules.sigma);
      is_suppressed = rules.sigma > 0 ? !(next.score > rules.score) : overlap >= rules.overlap;
    }
    if (is_suppressed) continue;
    if (next.score == former_score) {
      kept.push_back(next);
    } else {
      waiting.push(next);
    }
  }
  return kept;
}

template <class Kind>
ValueTypes infer_suppression(const Inference& in) {
  in.common_float(0, 2);
  if (in.shape(0).has_rank() && in.shape(1).has_rank()) {
    const Shape& boxes = in.shape(0);
    const Shape& scores = in.shape(1);
    require(boxes.rank() == 3 && scores.rank() == 3 && may_equal(boxes[0], scores[0]) &&
                may_equal(boxes[1], scores[2]) && may_equal(boxes[2], Kind::length),
            "expected boxes [N, B, {}] and scores [N, classes, B]", Kind::length);
  }
  const Shape rows{Dim::unknown(), 3};
  const ElementType index = in.attrs[attr::output_type];
  return {{index, rows}, {ElementType::f32, rows}, {index, {1}}};
}

template <class Kind>
void suppress(const Evaluation& run, const Rules& rules) {
  const std::vector<float> numbers = to_vector<float>(run.inputs[0]);
  const std::vector<float> scores = to_vector<float>(run.inputs[1]);
  const Ints& dims = run.inputs[1].dims();

  std::vector<Candidate> selected;
  auto score = scores.begin();
  for (int64_t image = 0; image < dims[0]; ++image) {
    std::vector<Kind> boxes;
    boxes.reserve(dims[2]);
    for (int64_t box = 0; box < dims[2]; ++box) {
      boxes.emplace_back(&numbers[(image * dims[2] + box) * Kind::length], run.attrs);
    }
    for (int64_t label = 0; label < dims[1]; ++label) {
      std::priority_queue<Candidate> waiting;
      for (int64_t box = 0; box < dims[2]; ++box, ++score) {
        if (*score > rules.score) waiting.push({image, label, box, *score});
      }
      std::ranges::copy(select(std::move(waiting), boxes, rules), std::back_inserter(selected));
    }
  }
  if (run.attrs[attr::sort_result_descending]) {
    std::ranges::stable_sort(selected, std::greater(), &Candidate::score);
  }

  Ints indices;
  Reals scored;
  for (const Candidate& row : selected) {
    indices.insert(indices.end(), {row.image, row.label, row.box});
    scored.insert(scored.end(),
                  {static_cast<double>(row.image), static_cast<double>(row.label), row.score});
  }
  const int64_t count = std::ssize(selected);
  run.store(Tensor::of({count, 3}, indices), 0);
  run.store(Tensor::of({count, 3}, scored), 1);
  run.store(Tensor::of({1}, Ints{count}), 2);
}

}  // namespace

const OpDef& ops::NonMaxSuppression = define({
    .name = "NonMaxSuppression",
    .opset = 9,
    .inputs = {2, 6},
    .backend_attrs = {{attr::box_encoding, BoxEncoding::corner},
                      {attr::sort_result_descending, true},
                      {attr::output_type, ElementType::i64}},
    .traits = {.first_exact_input = 2},
    .infer = infer_suppression<Box>,
    .evaluate = [](const Evaluation& run) { suppress<Box>(run, Rules(run)); },
});

const OpDef& ops::NMSRotated = define({
    .name = "NMSRotated",
    .opset = 13,
    .inputs = {5},
    .backend_attrs = {{attr::sort_result_descending, true},
                      {attr::output_type, ElementType::i64},
                      {clockwise, true}},
    .traits = {.first_exact_input = 2},
    .infer = infer_suppression<RotatedBox>,
    .evaluate =
        [](const Evaluation& run) {
          Rules rules(run);
          rules.overlap = std::nextafter(rules.overlap, INFINITY);
          suppress<RotatedBox>(run, rules);
        },
});

}  // namespace decant
