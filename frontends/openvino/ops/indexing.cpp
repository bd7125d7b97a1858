// Gathers, scatters, searches and embedding bags.

#include "decant/ir/ops/indexing.h"

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/reduction.h"

namespace decant::openvino {
namespace {

using enum ElementType;

/// The first revision merges the batch axes of its output into one.
Expr gather_nd(Layer& layer) {
  const Expr y = layer.as(ops::GatherND)[0];
  const int64_t batch_dims = (*y->producer())[attr::batch_dims];
  if (batch_dims < 2) return y;
  return reshape(y, {product_of(sizes_of(y, 0, batch_dims)), sizes_of(y, batch_dims)});
}

Exprs one_hot(Layer& layer) {
  if (layer.choice("negative_indices_mode", "ignore_negative normalize") == "normalize") {
    layer.inputs[0] = from_front(cast(layer.input(0), i64), cast(layer.input(1), i64));
  }
  return layer.as(ops::OneHot);
}

ScatterReduction reduction_named(std::string_view name) {
  return static_cast<ScatterReduction>(std::get<int64_t>(AttrSpec(attr::reduction).parse(name)));
}

Expr scatter_elements(Layer& layer) {
  const std::string_view mode = layer.choice("reduction", "none sum prod min max mean");
  const bool includes_data = layer.flag("use_init_val", true);
  const auto scatter = [&](Expr data, Expr updates, ScatterReduction reduction) {
    return build(ops::ScatterElementsUpdate, {data, layer.input(1), updates, layer.input(3)},
                 {{attr::reduction, reduction}});
  };
  const auto all = [&](double number, Expr like) {
    return filled(layer.region, number, like.type(), {shape_of(like)});
  };
  const auto reduced = [&](Expr data, Expr updates, ScatterReduction reduction) {
    if (!includes_data) {
      // Any of the updates is as good a start for a minimum or a maximum as the identity is.
      Expr start = updates;
      if (reduction == ScatterReduction::sum) start = all(0, updates);
      if (reduction == ScatterReduction::prod) start = all(1, updates);
      data = scatter(data, start, ScatterReduction::none);
    }
    return scatter(data, updates, reduction);
  };
  const Expr data = layer.input(0);
  const Expr updates = layer.input(2);
  if (mode != "mean") return reduced(data, updates, reduction_named(mode));
  const Expr sums = reduced(data, updates, ScatterReduction::sum);
  const Expr counts = reduced(all(1, data), all(1, updates), ScatterReduction::sum);
  return is_float(data.type()) ? sums / counts : (sums - sums % counts) / counts;
}

Exprs scatter_nd(Layer& layer) {
  std::string_view mode = layer.choice("reduction", "none sum sub prod min max");
  if (mode == "sub") {
    layer.inputs[2] = -layer.input(2);
    mode = "sum";
  }
  return layer.as(ops::ScatterNDUpdate, {{attr::reduction, reduction_named(mode)}});
}

/// Replaces whole slices along one axis.
Expr scatter_slices(Layer& layer) {
  const Expr x = layer.input(0);
  const int64_t axis = normalize_axis(layer.constant_ints(3).at(0), x.rank());
  const Expr indices = reshape(layer.input(1), {-1, 1});
  const Expr slices =
      reshape(layer.input(2), {sizes_of(x, 0, axis), size_of(indices, 0), sizes_of(x, axis + 1)});
  return move_axis(
      build(ops::ScatterNDUpdate, {move_axis(x, axis, 0), indices, move_axis(slices, axis, 0)}), 0,
      axis);
}

/// For each value, how many entries on the last axis of `sorted` lie before it.
Expr count_before(Expr sorted, Expr values, bool counts_equal) {
  if (sorted.rank() > 1) sorted = unsqueeze(sorted, {-2});
  values = unsqueeze(values, {-1});
  if (sorted.type() != values.type()) {
    sorted = cast(sorted, f64);
    values = cast(values, f64);
  }
  return sum(cast(counts_equal ? sorted <= values : sorted < values, i64), {-1});
}

Expr bucketize(Layer& layer) {
  const Expr bucket =
      count_before(layer.input(1), layer.input(0), !layer.flag("with_right_bound", true));
  return cast(bucket, layer.get(attr::output_type, i64));
}

Expr search_sorted(Layer& layer) {
  const Expr place = count_before(layer.input(0), layer.input(1), layer.flag("right_mode"));
  return cast(place, layer.get(attr::output_type, i64));
}

/// The rows of the table that the indices pick, each times its weight if there are weights.
Expr weighted_rows(Layer& layer, size_t weights_input) {
  const Expr rows = gather(layer.input(0), layer.input(1), 0);
  const Expr weights = layer.optional_input(weights_input);
  return weights ? rows * unsqueeze(weights, iota(weights.rank(), rows.rank())) : rows;
}

bool averages(Layer& layer) { return layer.choice("reduction", "sum mean") == "mean"; }

Expr packed_bags(Layer& layer) {
  return reduce(averages(layer) ? ops::ReduceMean : ops::ReduceSum, weighted_rows(layer, 2),
                Ints{1}, Axes::drop);
}

/// Sums the rows into `count` bags. An empty bag takes the row at the default index, if it has one.
Expr fill_bags(Layer& layer, Expr bag_of_row, Expr count, size_t default_input) {
  const Expr table = layer.input(0);
  const auto totals = [&](Expr rows) {
    const Expr zeros = filled(layer.region, 0, table.type(), {count, sizes_of(rows, 1)});
    return build(ops::ScatterNDUpdate, {zeros, unsqueeze(bag_of_row, {1}), rows},
                 {{attr::reduction, ScatterReduction::sum}});
  };
  const Expr ones = filled(layer.region, 1, table.type(), {shape_of(bag_of_row)});
  const Expr sizes = along_axis(totals(ones), 0, table.rank());
  Expr bags = totals(weighted_rows(layer, default_input + 1));
  if (averages(layer)) bags = bags / maximum(sizes, 1);
  const Expr fallback = layer.optional_input(default_input);
  if (!fallback) return bags;
  return where(equal(sizes, 0) & (fallback >= 0), gather(table, maximum(fallback, 0), 0), bags);
}

Expr offset_bags(Layer& layer) {
  const Expr offsets = cast(layer.input(2), i64);
  const Expr count = size_of(offsets, 0);
  const Expr started = count_before(offsets, arange(size_of(layer.input(1), 0)), true);
  // Rows before the first offset go to a spare bag in front.
  return slice(fill_bags(layer, started, count + 1, 3), 0, 1, to_end);
}

Expr segment_bags(Layer& layer) {
  return fill_bags(layer, layer.input(2), cast(layer.input(3), i64), 4);
}

/// The ids are in ascending order. Those beyond the number of segments go to a spare one.
Expr segment_max(Layer& layer) {
  const Expr data = layer.input(0);
  const Expr ids = cast(layer.input(1), i64);
  const Expr count =
      layer.inputs.size() > 2 ? cast(layer.input(2), i64) : slice(ids, 0, -1, to_end) + 1;
  const Expr places = unsqueeze(minimum(ids, count), {1});
  const double lowest = range_of(data.type()).lowest;
  const double fill = layer.choice("fill_mode", "zero lowest") == "zero" ? 0 : lowest;
  const Expr empty = filled(layer.region, fill, data.type(), {count + 1, sizes_of(data, 1)});
  const Expr started = build(ops::ScatterNDUpdate, {empty, places, data});
  const Expr largest = build(ops::ScatterNDUpdate, {started, places, data},
                             {{attr::reduction, ScatterReduction::max}});
  return slice(largest, 0, 0, -1);
}

/// Gives each empty row of a sparse matrix one entry in column 0, and orders the entries.
Exprs fill_empty_rows(Layer& layer) {
  const Expr sizes = cast(layer.input(1), i64);
  const Expr places = cast(layer.input(2), i64);
  const Expr is_empty =
      build(ops::ScatterNDUpdate,
            {filled(layer.region, 1, boolean, {gather(sizes, 0, 0)}), slice(places, 1, 0, 1),
             filled(layer.region, 0, boolean, {size_of(places, 0)})});
  const Expr added = transpose(build(ops::NonZero, {is_empty}), {1, 0});
  const Expr all_places = concatenate({places, pad_axis(added, 1, 0, 1)}, 0);
  const Expr values = concatenate({layer.input(0), expand(layer.input(3), {size_of(added, 0)})}, 0);
  const Expr offsets = gather(all_places, 0, 1) * gather(sizes, 1, 0) + gather(all_places, 1, 1);
  const Expr order = build_all(ops::TopK, {offsets, as_scalar(size_of(offsets, 0))},
                               {{attr::axis, 0}, {attr::top_k_mode, TopKMode::min}})[1];
  return {cast(gather(all_places, order, 0), layer.input(2).type()), gather(values, order, 0),
          is_empty};
}

}  // namespace

Importers indexing_importers() {
  return {
      {"Bucketize", bucketize, 3},
      {"EmbeddingBagOffsets", offset_bags, 15},
      {"EmbeddingBagOffsetsSum", offset_bags, 3},
      {"EmbeddingBagPacked", packed_bags, 15},
      {"EmbeddingBagPackedSum", packed_bags, 3},
      {"EmbeddingSegmentsSum", segment_bags, 3},
      {"Gather", same_as(ops::Gather)},
      {"GatherND", gather_nd, 5, 7},
      {"OneHot", one_hot},
      {"ScatterElementsUpdate", scatter_elements, 3},
      {"ScatterNDUpdate", scatter_nd, 3},
      {"ScatterUpdate", scatter_slices, 3},
      {"SearchSorted", search_sorted, 15},
      {"SegmentMax", segment_max, 16},
      {"SparseFillEmptyRows", fill_empty_rows, 16},
  };
}

}  // namespace decant::openvino
