// Tensor lists and TensorFlow 1's tensor arrays. A list is held as its items stacked, so they must
// share one shape. A reserved list is zeros that take the shape of the first item to be set.

#include "decant/frontends/tensorflow/importers.h"
#include "decant/ir/ops/indexing.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;

Expr reserve(Operation& op) {
  const Expr item_sizes = op.indices(0);
  const bool is_ranked = item_sizes.rank() == 1;
  const Operand sizes = is_ranked ? where(item_sizes < 0, 1, item_sizes) : Operand(Ints{});
  return filled(op.region, 0, op.type("element_dtype"), {op.input(1), sizes});
}

Expr with_items(Expr list, Expr indices, Expr items) {
  const Expr ranked = unsqueeze(list, iota(list.rank(), items.rank()));
  const Expr widened = expand(ranked, {size_of(list, 0), sizes_of(items, 1)});
  return build(ops::ScatterNDUpdate, {widened, unsqueeze(indices, {1}), items});
}

Expr with_item(Expr list, Expr index, Expr item) {
  return with_items(list, reshape(index, {1}), unsqueeze(item, {0}));
}

Expr set_item(Operation& op) {
  require(!op.flag("resize_if_index_out_of_bounds"), "lists that grow are not supported");
  return with_item(op.input(0), op.input(1), op.input(2));
}

Expr whole_list(Operation& op) {
  op.ignore("num_elements");
  return op.input(0);
}

Expr length_of(Expr list) { return cast(as_scalar(size_of(list, 0)), i32); }

/// An array's ops pass a handle first and a flow last. Here the flow is the list.
Exprs new_array(Operation& op) {
  require(!op.flag("dynamic_size"), "arrays that grow are not supported");
  for (const char* name : {"clear_after_read", "identical_element_shapes", "tensor_array_name"}) {
    op.ignore(name);
  }
  return {op.input(0), filled(op.region, 0, op.type("dtype"), {op.input(0)})};
}

}  // namespace

Importers list_importers() {
  using Op = Operation&;
  return {
      {"TensorArrayGatherV3 TensorArrayReadV3",
       [](Op op) { return gather(op.input(2), op.input(1), 0); }},
      {"TensorArrayScatterV3",
       [](Op op) { return with_items(op.input(3), op.input(1), op.input(2)); }},
      {"TensorArraySizeV3", [](Op op) { return length_of(op.input(1)); }},
      {"TensorArrayV3", new_array, "handle flow"},
      {"TensorArrayWriteV3",
       [](Op op) { return with_item(op.input(3), op.input(1), op.input(2)); }},
      {"TensorListFromTensor TensorListStack", whole_list},
      {"TensorListGather TensorListGetItem",
       [](Op op) { return gather(op.input(0), op.input(1), 0); }},
      {"TensorListLength", [](Op op) { return length_of(op.input(0)); }},
      {"TensorListReserve", reserve},
      {"TensorListSetItem", set_item},
  };
}

}  // namespace decant::tensorflow
