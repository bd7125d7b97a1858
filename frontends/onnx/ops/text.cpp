// Ops on strings and on tokens.

#include "decant/ir/ops/text.h"

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Exprs string_split(NodeReader& node) {
  return build_all(ops::StringSplit, {node.input(0)},
                   {{attr::delimiter, node.get<std::string>("delimiter", "")},
                    {attr::max_splits, node.integer("maxsplit", -1)}});
}

Expr with_case(Expr words, bool upper) {
  return build(ops::ChangeCase, {words}, {{attr::upper, upper}});
}

/// For each element of x, a flag per key: whether the two are equal.
Expr matches(Expr x, Expr keys) { return equal(unsqueeze(x, {-1}), keys); }

Expr string_normalizer(NodeReader& node) {
  const std::string locale = node.get<std::string>("locale", "en_US");
  require(locale.empty() || locale.starts_with("en") || locale.starts_with("C"),
          "the locale '{}' is not supported; only English case rules are", locale);
  const Expr x = node.input(0);
  const Expr words = reshape(x, {-1});
  const Expr stopwords = node.region().constant(vector_tensor(node.get<Strings>("stopwords", {})));
  const Expr found = node.flag("is_case_sensitive")
                         ? matches(words, stopwords)
                         : matches(with_case(words, false), with_case(stopwords, false));
  const Expr is_kept = ~reduce(ops::ReduceLogicalOr, found, Ints{1}, Axes::drop);
  Expr kept = gather(words, squeeze(build(ops::NonZero, {is_kept}), {0}), 0);
  const std::string_view action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action != "NONE") kept = with_case(kept, action == "UPPER");

  // If no word is left, one empty string takes their place.
  const Expr padded = concatenate({kept, node.region().constant(Tensor::zeros(string, {1}))}, 0);
  return reshape(slice(padded, 0, 0, maximum(shape_of(kept), 1)), {sizes_of(x, 0, -1), -1});
}

/// LabelEncoder's keys or values, from whichever attribute has them.
Tensor label_list(NodeReader& node, const std::string& prefix) {
  if (const auto* numbers = node.find<Ints>(prefix + "_int64s")) return vector_tensor(*numbers);
  if (const auto* texts = node.find<Strings>(prefix + "_strings")) return vector_tensor(*texts);
  if (const auto* reals = node.find<Reals>(prefix + "_floats"))
    return convert(vector_tensor(*reals), f32);
  return node.get<Constant>(prefix + "_tensor").load();
}

Tensor default_label(NodeReader& node, ElementType type) {
  const Strings text{node.get<std::string>("default_string", "_Unused")};
  const Ints number{node.integer("default_int64", -1)};
  const Reals real{node.real("default_float", -0.0F)};
  if (const auto* tensor = node.find<Constant>("default_tensor"))
    return tensor->load().reshaped({1});
  if (type == string) return vector_tensor(text);
  return convert(is_float(type) ? vector_tensor(real) : vector_tensor(number), type);
}

Expr label_encoder(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr keys = node.region().constant(label_list(node, "keys"));
  const Expr values = node.region().constant(label_list(node, "values"));
  require(keys.shape() == values.shape(), "it has {} keys for {} values", keys.shape(),
          values.shape());
  Expr found = matches(x, keys);
  if (is_float(x.type())) {
    found = found | (unsqueeze(build(ops::IsNaN, {x}), {-1}) & build(ops::IsNaN, {keys}));
  }
  // The default goes in front, and of equal keys the last counts.
  const Expr choices =
      concatenate({node.region().constant(default_label(node, values.type())), values}, 0);
  const Expr numbers = where(found, arange(shape_of(keys)) + 1, 0);
  return gather(choices, reduce(ops::ReduceMax, numbers, Ints{-1}, Axes::drop), 0);
}

/// How often each of `grams` [count, n] occurs in each row of tokens, with up to `skips` tokens
/// skipped evenly between its own.
Expr count_grams(Expr rows, Expr grams, int64_t n, int64_t skips) {
  Expr counts;
  for (int64_t spacing = 1; spacing <= (n == 1 ? 1 : skips + 1); ++spacing) {
    const Expr starts = arange(size_of(rows, 1) - (n - 1) * spacing);
    Expr found;
    for (int64_t i = 0; i < n; ++i) {
      const Expr here = matches(gather(rows, starts + i * spacing, 1), gather(grams, i, 1));
      found = found ? found & here : here;
    }
    counts = plus_optional(sum(cast(found, f32), {1}), counts);
  }
  return counts;
}

Expr tf_idf_vectorizer(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  const Expr tokens = x.type() == string ? rows : cast(rows, i64);
  const Tensor pool = x.type() == string ? vector_tensor(node.get<Strings>("pool_strings"))
                                         : vector_tensor(node.get<Ints>("pool_int64s"));
  const int64_t shortest = node.count("min_gram_length");
  const int64_t longest = node.count("max_gram_length");
  const int64_t skips = node.get<int64_t>("max_skip_count");
  constexpr int64_t max_skips = 1000;
  require(skips >= 0 && skips <= max_skips, "'max_skip_count' must be 0 to {}", max_skips);

  // The pool lists the grams of one token, then those of two, and so on.
  Ints bounds = node.get<Ints>("ngram_counts");
  bounds.push_back(pool.size());
  Exprs counts;
  for (int64_t n = 1; n < std::ssize(bounds); ++n) {
    const Expr part = slice(node.region().constant(pool), 0, bounds[n - 1], bounds[n]);
    const Expr grams = reshape(part, {shape_of(part) / n, n});
    const bool is_counted = n >= shortest && n <= longest;
    counts.push_back(is_counted
                         ? count_grams(tokens, grams, n, skips)
                         : filled(node.region(), 0, f32, {size_of(rows, 0), size_of(grams, 0)}));
  }
  const Expr by_gram = concatenate(counts, 1);

  const Ints& columns = node.get<Ints>("ngram_indexes");
  require(!columns.empty() && std::ranges::max(columns) < INT32_MAX,
          "'ngram_indexes' is empty or out of range");
  const Expr zeros =
      filled(node.region(), 0, f32, {size_of(rows, 0), std::ranges::max(columns) + 1});
  Expr y = build(ops::ScatterElementsUpdate,
                 {zeros, expand(node.region().ints(columns), {shape_of(by_gram)}), by_gram, 1},
                 {{attr::reduction, ScatterReduction::sum}});
  const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  const Reals weights = node.get<Reals>("weights", {});
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && !weights.empty())
    y = y * node.region().constant(convert(vector_tensor(weights), f32));
  return x.rank() == 1 ? squeeze(y, {0}) : y;
}

}  // namespace

Importers text_importers() {
  return {
      {"ai.onnx.ml.LabelEncoder", 2, label_encoder},
      {"StringConcat", 20, direct(ops::StringConcat, 2)},
      {"StringNormalizer", 10, string_normalizer},
      {"StringSplit", 20, string_split},
      {"TfIdfVectorizer", 9, tf_idf_vectorizer},
  };
}

}  // namespace decant::onnx
