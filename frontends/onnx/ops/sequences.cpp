// Sequences and optionals. IR has neither, so wherever a list's items are known they are used
// directly, and the list itself dies unused.

#include <algorithm>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/lists.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Expr make_list(ElementType kind, const Exprs& items) {
  return build(ops::MakeList, Operands(items.begin(), items.end()), {{attr::element_type, kind}});
}

/// With no `item`, the list takes its items' type from the first that it is given.
Expr empty_list(Region& region, ElementType kind, std::shared_ptr<const ValueType> item) {
  const Attributes attrs = parameter_attributes({kind, {0}, {}, {}, std::move(item)});
  return {region, region.builder().op(ops::MakeList, {}, attrs)};
}

Expr sequence_of(Region& region, const Exprs& items) {
  return items.empty() ? empty_list(region, sequence, nullptr) : make_list(sequence, items);
}

std::optional<Exprs> known_items(Expr list) {
  if (!list->producer()->is(ops::MakeList)) return std::nullopt;
  Exprs items;
  for (Value* item : list->producer()->inputs()) {
    items.emplace_back(list.region(), item);
  }
  return items;
}

Expr sequence_input(NodeReader& node) {
  const Expr list = node.input(0);
  require(list.type() == sequence, "expected a sequence, found {}", list->type());
  return list;
}

/// A known position from the front, among `limit` valid ones, in a list of `length` items.
std::optional<int64_t> known_position(Expr position, int64_t length, int64_t limit) {
  if (!position->ints()) return std::nullopt;
  const int64_t given = as_scalar(position)->ints()->front();
  require(given >= -length && given < limit, "position {} is out of range for {} items", given,
          length);
  return given < 0 ? given + length : given;
}

Expr item_at(Expr list, Expr position) {
  const std::optional<Exprs> items = known_items(list);
  if (items && !items->empty()) {
    const int64_t length = std::ssize(*items);
    if (const auto index = known_position(position, length, length)) return (*items)[*index];
  }
  return build(ops::ListItem, {list, position});
}

Expr appended(Expr list, Expr item) { return concatenate({list, make_list(sequence, {item})}, 0); }

Expr sequence_insert(NodeReader& node) {
  const Expr list = sequence_input(node);
  const Expr item = node.input(1);
  const Expr position = node.optional_input(2);
  if (std::optional<Exprs> items = known_items(list)) {
    const int64_t length = std::ssize(*items);
    if (const auto index = position ? known_position(position, length, length + 1) : length) {
      items->insert(items->begin() + *index, item);
      return make_list(sequence, *items);
    }
  }
  if (!position) return appended(list, item);
  return concatenate(
      {appended(slice(list, 0, 0, position), item), slice(list, 0, position, to_end)}, 0);
}

Expr sequence_erase(NodeReader& node) {
  const Expr list = sequence_input(node);
  const Expr given = node.optional_input(1);
  const Expr position = given ? cast(given, i64) : node.region().integer(-1);
  if (std::optional<Exprs> items = known_items(list)) {
    if (const auto index = known_position(position, std::ssize(*items), std::ssize(*items))) {
      items->erase(items->begin() + *index);
      return sequence_of(node.region(), *items);
    }
  }
  // The Gather refuses a position that is out of range.
  const Expr index = gather(arange(shape_of(list)), position, 0);
  return concatenate({slice(list, 0, 0, index), slice(list, 0, index + 1, to_end)}, 0);
}

Expr split_to_sequence(NodeReader& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const Expr split = node.optional_input(1);
  const bool keep_axis = node.flag("keepdims", true) || split;

  Expr lengths = split ? cast(split, i64) : node.region().integer(1);
  if (lengths.rank() == 0) {
    const Expr size = size_of(x, axis);
    lengths = minimum(size - arange((size + lengths - 1) / lengths) * lengths, lengths);
  }
  if (!lengths.shape().is_static() || lengths.shape()[0] == 0) {
    return build(ops::SplitToList, {x, lengths},
                 {{attr::axis, axis}, {attr::keep_dims, keep_axis}});
  }
  Exprs parts = build_all(ops::VariadicSplit, {x, axis, lengths});
  for (Expr& part : parts) {
    if (!keep_axis) part = squeeze(part, {axis});
  }
  return make_list(sequence, parts);
}

Expr concat_from_sequence(NodeReader& node) {
  const Expr list = sequence_input(node);
  const int64_t axis = node.get<int64_t>("axis");
  const bool new_axis = node.flag("new_axis");
  if (const std::optional<Exprs> items = known_items(list)) {
    return new_axis ? stack(*items, axis) : concatenate(*items, axis);
  }
  return build(ops::ConcatList, {list}, {{attr::axis, axis}, {attr::keep_dims, !new_axis}});
}

Exprs sequence_map(NodeReader& node) {
  const Expr count = shape_of(sequence_input(node));
  const Exprs inputs = node.inputs();
  const GraphDef& body = *node.get<Subgraph>("body");
  const Exprs empty(body.outputs.size(), sequence_of(node.region(), {}));
  return repeat(node.region(), count, empty, [&](Expr index, const Exprs& lists) {
    Exprs arguments;
    for (const Expr& input : inputs) {
      arguments.push_back(input.type() == sequence ? item_at(input, index)
                                                   : index.region().adopt(input));
    }
    Exprs results = node.scope().import_nested(body, arguments, index.region());
    std::ranges::transform(lists, results, results.begin(), appended);
    return results;
  });
}

Expr make_optional(NodeReader& node) {
  const Expr item = node.optional_input(0);
  if (!item)
    return empty_list(node.region(), optional,
                      std::make_shared<ValueType>(node.get<ValueType>("type")));
  node.ignore("type");
  return make_list(optional, {item});
}

Expr optional_has_element(NodeReader& node) {
  const Expr x = node.optional_input(0);
  if (x && x.type() == optional) return as_scalar(shape_of(x) > 0);
  return node.region().scalar(x ? 1 : 0, boolean);
}

Expr optional_get_element(NodeReader& node) {
  const Expr x = node.input(0);
  return x.type() == optional ? item_at(x, node.region().integer(0)) : x;
}

}  // namespace

Importers sequence_importers() {
  using Node = NodeReader&;
  return {
      {"ConcatFromSequence", 11, concat_from_sequence},
      {"Optional", 15, make_optional},
      {"OptionalGetElement", 15, optional_get_element},
      {"OptionalHasElement", 15, optional_has_element},
      {"SequenceAt", 11, [](Node node) { return item_at(sequence_input(node), node.input(1)); }},
      {"SequenceConstruct", 11, [](Node node) { return make_list(sequence, node.inputs()); }},
      {"SequenceEmpty", 11,
       [](Node node) {
         node.ignore("dtype");  // The first item that is inserted brings its type.
         return sequence_of(node.region(), {});
       }},
      {"SequenceErase", 11, sequence_erase},
      {"SequenceInsert", 11, sequence_insert},
      {"SequenceLength", 11, [](Node node) { return as_scalar(shape_of(sequence_input(node))); }},
      {"SequenceMap", 17, sequence_map},
      {"SplitToSequence", 11, split_to_sequence},
  };
}

}  // namespace decant::onnx
