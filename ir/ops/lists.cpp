#include "decant/ir/ops/lists.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/shapes.h"

namespace decant {
namespace {

ValueType list_of(ElementType kind, const Dim& length, const ValueType& item) {
  return {kind, {length}, {}, {}, std::make_shared<ValueType>(item.with_shape(item.shape))};
}

/// The type of one item. A symbol in a list's item type may stand for another size in each item,
/// so it is replaced.
ValueType item_of(const ValueType& list) {
  require(list.item != nullptr, "expected a sequence or an optional that is not empty, found {}",
          list);
  if (!list.item->shape.has_rank()) return *list.item;
  Dims dims = list.item->shape.dims();
  for (Dim& dim : dims) {
    if (!dim.is_static()) dim = Dim::unknown(dim.bounds());
  }
  return list.item->with_shape(dims);
}

Tensor scalar(int64_t number) { return Tensor::of({}, Ints{number}); }

ValueTypes infer_make_list(const Inference& in) {
  const ValueType declared = declared_type(in.attrs);
  require(declared.element == ElementType::sequence || declared.element == ElementType::optional,
          "{} is not a kind of list", declared.element);
  if (in.count() == 0) return {declared.with_shape({0})};
  ValueType item = in[0];
  for (const ValueType* next : in.inputs) {
    item = generalize(item, *next);
  }
  return {list_of(declared.element, std::ssize(in.inputs), item)};
}

void evaluate_make_list(const Evaluation& run) {
  // The list may outlive the memory that a plugin lends to its inputs.
  std::ranges::transform(run.inputs, run.outputs[0].data<Tensor>(), &Tensor::clone);
}

void evaluate_list_item(const Evaluation& run) {
  const int64_t length = run.inputs[0].size();
  const int64_t position = to_integer(run.inputs[1]);
  require(position >= -length && position < length, "there is no item {} in a list of {}", position,
          length);
  run.outputs[0] = run.inputs[0].data<Tensor>()[position < 0 ? position + length : position];
}

ValueTypes infer_split_to_list(const Inference& in) {
  in.require_integer(1);
  ValueType item = in[0].with_shape(Shape::unranked());
  if (in.shape(0).has_rank()) {
    Dims dims = in.shape(0).dims();
    const int64_t axis = normalize_axis(in.attrs[attr::axis], std::ssize(dims));
    dims[axis] = Dim::unknown();
    if (!in.attrs[attr::keep_dims]) dims.erase(dims.begin() + axis);
    item.shape = dims;
  }
  const Dim length = in.shape(1).has_rank() ? product(in.shape(1).dims()) : Dim::unknown();
  return {list_of(ElementType::sequence, length, item)};
}

void evaluate_split_to_list(const Evaluation& run) {
  const Tensor axis = scalar(run.attrs[attr::axis]);
  const Tensors parts = evaluate(ops::VariadicSplit, Tensors{run.inputs[0], axis, run.inputs[1]});
  std::ranges::transform(parts, run.outputs[0].data<Tensor>(), [&](const Tensor& part) {
    return (run.attrs[attr::keep_dims] ? part : compute(ops::Squeeze, {part, axis})).clone();
  });
}

ValueTypes infer_concat_list(const Inference& in) {
  const ValueType item = item_of(in[0]);
  if (!item.shape.has_rank()) return {item};
  Dims dims = item.shape.dims();
  const int64_t axis = in.attrs[attr::axis];
  if (in.attrs[attr::keep_dims]) {
    dims[normalize_axis(axis, std::ssize(dims))] = Dim::unknown();
  } else {
    dims.insert(dims.begin() + normalize_axis(axis, std::ssize(dims) + 1), in.shape(0)[0]);
  }
  return {item.with_shape(dims)};
}

void evaluate_concat_list(const Evaluation& run) {
  const int64_t axis = run.attrs[attr::axis];
  Tensors parts;
  for (const Tensor& item : run.inputs[0].elements<Tensor>()) {
    parts.push_back(run.attrs[attr::keep_dims] ? item
                                               : compute(ops::Unsqueeze, {item, scalar(axis)}));
  }
  run.outputs[0] = compute(ops::Concat, parts, {{attr::axis, axis}});
}

}  // namespace

namespace ops {

const OpDef& MakeList = define({
    .name = "MakeList",
    .inputs = {0, Arity::any},
    .backend_attrs =
        {attr::element_type, {attr::shape, {}}, {attr::item_types, {}}, {attr::item_shape, {}}},
    .infer = infer_make_list,
    .evaluate = evaluate_make_list,
});

const OpDef& ListItem = define({
    .name = "ListItem",
    .inputs = {2},
    .infer = [](const Inference& in) -> ValueTypes { return {item_of(in[0])}; },
    .evaluate = evaluate_list_item,
});

const OpDef& SplitToList = define({
    .name = "SplitToList",
    .inputs = {2},
    .backend_attrs = {attr::axis, {attr::keep_dims, true}},
    .infer = infer_split_to_list,
    .evaluate = evaluate_split_to_list,
});

const OpDef& ConcatList = define({
    .name = "ConcatList",
    .backend_attrs = {attr::axis, {attr::keep_dims, true}},
    .infer = infer_concat_list,
    .evaluate = evaluate_concat_list,
});

}  // namespace ops
}  // namespace decant
