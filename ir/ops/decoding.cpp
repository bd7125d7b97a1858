#include "decant/ir/ops/decoding.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/normalization.h"

namespace decant::ops {
namespace {

constexpr Attr<bool> collapse_labels{"preprocess_collapse_repeated"};
constexpr Attr<bool> merge_repeated{"ctc_merge_repeated"};
constexpr Attr<bool> unique{"unique"};

void evaluate_gather_tree(const Evaluation& run) {
  const Ints& dims = run.inputs[0].dims();
  require(dims.size() == 3 && run.inputs[1].dims() == dims && run.inputs[2].size() == dims[1],
          "expected tokens and parents [T, N, beams], and N lengths");
  const Ints tokens = run.ints(0);
  const Ints parents = run.ints(1);
  const Ints lengths = run.ints(2);
  const int64_t end_token = to_integer(run.inputs[3]);
  const int64_t beams = dims[2];
  const int64_t step_size = dims[1] * beams;

  Ints paths(tokens.size(), end_token);
  for (int64_t column = 0; column < step_size; ++column) {
    const int64_t length = std::min(dims[0], lengths[column / beams]);
    int64_t beam = column % beams;
    for (int64_t step = length - 1; step >= 0; --step) {
      require(beam >= 0 && beam < beams, "a parent is {}, but there are {} beams", beam, beams);
      const int64_t source = step * step_size + column / beams * beams + beam;
      paths[step * step_size + column] = tokens[source];
      beam = parents[source];
    }
    for (int64_t place = column + step_size; place < length * step_size; place += step_size) {
      if (paths[place - step_size] == end_token) paths[place] = end_token;
    }
  }
  run.store(Tensor::of(dims, paths));
}

double log_of_sum(double a, double b) {
  const auto [low, high] = std::minmax(a, b);
  return std::isinf(low) ? high : high + std::log1p(std::exp(low - high));
}

/// The labels that a path must spell, with a blank around each.
Ints states_for(std::span<const int64_t> labels, int64_t blank, const Attributes& attrs) {
  Ints kept;
  Ints states{blank};
  for (const int64_t label : labels) {
    if (attrs[collapse_labels] && !kept.empty() && kept.back() == label) continue;
    if (attrs[unique] && contains(kept, label)) continue;
    kept.push_back(label);
    states.insert(states.end(), {label, blank});
  }
  return states;
}

/// By the forward algorithm. Unless repeats merge, each label takes just one step.
double log_odds(std::span<const double> steps, int64_t classes, const Ints& states, bool merges) {
  // Entry i is for paths that are in the state i - 2; a path that has not begun is in state -1.
  Reals odds(states.size() + 2, -INFINITY);
  odds[1] = 0;
  for (size_t first = 0; first < steps.size(); first += classes) {
    Reals next(odds.size(), -INFINITY);
    for (size_t state = 0; state < states.size(); ++state) {
      const bool is_label = state % 2 == 1;
      const bool may_skip =
          is_label && (!merges || state == 1 || states[state] != states[state - 2]);
      double arriving = odds[state + 1];
      if (merges || !is_label) arriving = log_of_sum(arriving, odds[state + 2]);
      if (may_skip) arriving = log_of_sum(arriving, odds[state]);
      next[state + 2] = arriving + steps[first + states[state]];
    }
    odds = std::move(next);
  }
  return log_of_sum(odds.end()[-1], odds.end()[-2]);
}

void evaluate_ctc_loss(const Evaluation& run) {
  const Tensor logs = compute(LogSoftmax, {run.reals(0)}, {{attr::axis, 2}});
  const Ints steps = run.ints(1);
  const Ints labels = run.ints(2);
  const Ints lengths = run.ints(3);
  const int64_t count = logs.dim(0);
  const int64_t classes = logs.dim(2);
  const int64_t blank = run.inputs.size() > 4 ? to_integer(run.inputs[4]) : classes - 1;
  require(std::ssize(steps) == count && std::ssize(lengths) == count && run.inputs[2].rank() == 2 &&
              run.inputs[2].dim(0) == count,
          "the inputs disagree on the number of sequences");
  const int64_t room = run.inputs[2].dim(1);

  Reals losses;
  for (int64_t i = 0; i < count; ++i) {
    require(steps[i] >= 0 && steps[i] <= logs.dim(1) && lengths[i] >= 0 && lengths[i] <= room,
            "the lengths of sequence {} are out of range", i);
    const Ints states =
        states_for(std::span(labels).subspan(i * room, lengths[i]), blank, run.attrs);
    require(std::ranges::min(states) >= 0 && std::ranges::max(states) < classes,
            "sequence {} has a label that is not among the {} classes", i, classes);
    const auto own = logs.elements<double>().subspan(i * logs.dim(1) * classes, steps[i] * classes);
    losses.push_back(-log_odds(own, classes, states, run.attrs[merge_repeated]));
  }
  run.store(Tensor::of({count}, losses));
}

ValueTypes infer_ctc_loss(const Inference& in) {
  if (!in.shape(0).has_rank()) return {{in.common_float(0, 1), {Dim::unknown()}}};
  require(in.shape(0).rank() == 3, "expected logits [N, T, C], found {}", in.shape(0));
  return {{in.common_float(0, 1), {in.shape(0)[0]}}};
}

}  // namespace

const OpDef& GatherTree = define({
    .name = "GatherTree",
    .opset = 1,
    .inputs = {4},
    .traits = {.first_exact_input = 0},
    .infer = [](const Inference& in) { return ValueTypes{in[0].with_shape(in.shape(0))}; },
    .evaluate = evaluate_gather_tree,
});

const OpDef& CTCLoss = define({
    .name = "CTCLoss",
    .opset = 4,
    .inputs = {4, 5},
    .backend_attrs = {{collapse_labels, false}, {merge_repeated, true}, {unique, false}},
    .infer = infer_ctc_loss,
    .evaluate = evaluate_ctc_loss,
});

}  // namespace decant::ops
