#include "decant/ir/composites/einsum.h"

#include <algorithm>
#include <cctype>

#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

/// One per axis: a letter's code, or for an axis under the ellipsis its position from the back, a
/// negative number.
using Labels = Ints;

struct Term {
  Expr x;
  Labels labels;

  int64_t axis_of(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Ints axes_of(const Labels& some) const {
    Ints axes(some.size());
    std::ranges::transform(some, axes.begin(), [&](int64_t label) { return axis_of(label); });
    return axes;
  }

  Expr sizes(const Labels& some) const { return gather(shape_of(x), axes_of(some), 0); }
};

Labels joined(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

int64_t count_letters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return std::isalpha(c) != 0; });
}

Labels parse_labels(std::string_view text, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      labels = joined(labels, iota(-std::max<int64_t>(ellipsis_rank, 0), 0));
      i += 2;
    } else {
      require(count_letters(text.substr(i, 1)) == 1, "'{}' is not a valid term", text);
      labels.push_back(text[i]);
    }
  }
  return labels;
}

/// The ellipsis, then the letters that occur once, in alphabetical order.
Labels implicit_output(const Labels& all) {
  Labels output;
  for (const int64_t label : all) {
    const bool is_kept = label < 0 || std::ranges::count(all, label) == 1;
    if (is_kept && !contains(output, label)) output.push_back(label);
  }
  std::ranges::sort(output);
  return output;
}

/// A label that a term repeats picks a diagonal.
Term take_diagonals(Term term) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis > 0; --axis) {
    const int64_t first = term.axis_of(term.labels[axis]);
    if (first == axis) continue;
    const Expr indices = expand(positions(term.x, first),
                                {sizes_of(term.x, 0, axis), 1, sizes_of(term.x, axis + 1)});
    term.x = squeeze(build(ops::GatherElements, {term.x, indices}, {{attr::axis, axis}}), {axis});
    term.labels.erase(term.labels.begin() + axis);
  }
  return term;
}

Term sum_all_but(const Term& term, const Labels& kept) {
  const Labels summed = without(term.labels, kept);
  if (summed.empty()) return term;
  return {sum(term.x, term.axes_of(summed)), among(term.labels, kept)};
}

/// The term as a batch of matrices.
Expr as_matrices(const Term& term, const Labels& batch, const Labels& rows, const Labels& columns) {
  const Expr ordered = transpose(term.x, term.axes_of(joined(joined(batch, rows), columns)));
  if (rows.size() == 1 && columns.size() == 1) return ordered;
  return reshape(
      ordered, {term.sizes(batch), product_of(term.sizes(rows)), product_of(term.sizes(columns))});
}

/// Multiplies two terms, and sums over every label that is not needed later.
Term contract(Term a, Term b, const Labels& needed) {
  // An axis of size 1 stretches, so its label is as good as absent from that term.
  const auto matched_labels = [](const Term& term) {
    Labels labels = term.labels;
    std::erase_if(labels, [&](int64_t label) { return term.x.shape()[term.axis_of(label)] == 1; });
    return labels;
  };
  const Labels kept = joined(needed, among(matched_labels(a), matched_labels(b)));
  a = sum_all_but(a, kept);
  b = sum_all_but(b, kept);

  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels summed = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Expr product =
      matmul(as_matrices(a, batch, rows, summed), as_matrices(b, batch, summed, columns));
  return {reshape(product, {sizes_of(product, 0, -2), a.sizes(rows), b.sizes(columns)}),
          joined(joined(batch, rows), columns)};
}

Expr evaluate_equation(std::string_view equation, const Exprs& inputs) {
  const size_t arrow = equation.find("->");
  std::vector<std::string_view> texts = split(equation.substr(0, arrow), ',');
  if (texts.empty()) texts.emplace_back();
  require(texts.size() == inputs.size(), "it has {} terms for {} inputs", texts.size(),
          inputs.size());

  std::vector<Term> terms;
  Labels all;
  int64_t ellipsis_rank = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t unnamed = inputs[i].rank() - count_letters(texts[i]);
    const Labels labels = parse_labels(texts[i], unnamed);
    require(std::ssize(labels) == inputs[i].rank(), "'{}' does not suit {}", texts[i],
            inputs[i]->type());
    terms.push_back(take_diagonals({inputs[i], labels}));
    all = joined(all, labels);
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
  }
  const Labels output = arrow == std::string_view::npos
                            ? implicit_output(all)
                            : parse_labels(equation.substr(arrow + 2), ellipsis_rank);
  require(without(output, all).empty(), "its output has a letter that no input has");

  Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = output;
    for (const Term& later : std::span(terms).subspan(next + 1)) {
      needed = joined(needed, later.labels);
    }
    result = contract(result, terms[next], needed);
  }
  result = sum_all_but(result, output);
  return transpose(result.x, result.axes_of(output));
}

}  // namespace

Expr einsum(std::string equation, const Exprs& operands) {
  std::erase(equation, ' ');
  return with_context([&] { return evaluate_equation(equation, operands); }, "the equation '{}'",
                      equation);
}

}  // namespace decant
